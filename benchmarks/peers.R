# Usage: Rscript peers.R FOLDER JOB [ARGUMENT]. Each file in FOLDER is a vector of doubles; the answer goes to FOLDER/result.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
for (name in list.files(arguments[1])) {
  path <- file.path(arguments[1], name)
  assign(name, readBin(path, "double", file.size(path) / 8))
}

# The same rule as seconds() in common.py.
seconds <- function(work, budget = 0.5) {
  work()
  times <- c()
  while (length(times) == 0 || (sum(times) < budget && length(times) < 30)) {
    start <- Sys.time()
    work()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  median(times)
}

with_band <- function(model) predict(model, data.frame(x = seq(min(x), max(x), length.out = 400)), se.fit = TRUE)

# For each group: the mean, the standard error and the multiplier of a 95% simultaneous band, at the points `at`.
reml_curves <- function(d) {
  model <- gam(y ~ s(x, k = min(50, nrow(d) / 2)), data = d, method = "REML")
  basis <- predict(model, data.frame(x = at), type = "lpmatrix")
  covariance <- vcov(model, unconditional = TRUE)
  error <- sqrt(rowSums((basis %*% covariance) * basis))
  reach <- apply(abs(basis %*% t(rmvn(2000, 0 * coef(model), covariance))) / error, 2, max)
  c(basis %*% coef(model), error, quantile(reach, 0.95))
}

# The model that suits each kind of data, for a y that is standardised unless the model is "gamma".
expert <- function(name, d) {
  size <- function(most) min(most, length(unique(d$x)) - 1)
  wide <- eval(bquote(y ~ s(x, k = .(size(40)), bs = "cr")))
  narrow <- eval(bquote(y ~ s(x, k = .(size(20)), bs = "cr")))
  switch(name,
    gam = gam(wide, data = d, method = "REML"),
    adaptive = gam(y ~ s(x, k = size(40), bs = "ad"), data = d, method = "REML"),
    scat = gam(narrow, scat(), d, method = "REML"),
    gamma = gam(narrow, Gamma("log"), d, method = "REML"),
    gaulss = gam(list(narrow, eval(bquote(~ s(x, k = .(size(6)), bs = "cr")))), gaulss(), d),
    gamm = gamm(narrow, data = d, correlation = corAR1(), method = "REML")$gam,
    random = gam(update(narrow, . ~ . + s(visit, bs = "re")), data = d, method = "REML"),
    cyclic = gam(y ~ s(x, bs = "cr") + s(phase, bs = "cc"), data = d, knots = list(phase = c(0, 1)), method = "REML")
  )
}

# A column for each of `at`: the mean, its standard error, the noise's scale and its degrees of freedom.
expert_predictions <- function(name, d, at) {
  units <- if (name == "gamma") c(0, 1) else c(mean(d$y), sd(d$y))
  d <- transform(d, y = (y - units[1]) / units[2], visit = factor(x), phase = (15 * x) %% 1)
  model <- expert(name, d)
  new <- data.frame(x = at, visit = d$visit[1], phase = (15 * at) %% 1)
  found <- lapply(predict(model, new, se.fit = TRUE, exclude = "s(visit)"), function(v) matrix(v, length(at))[, 1])
  noise <- switch(name,
    gaulss = list(1e6, 1 / predict(model, new, type = "response")[, 2]),
    scat = as.list(model$family$getTheta(TRUE)),
    list(1e6, sqrt(model$sig2))
  )
  rbind(units[1] + units[2] * found$fit, units[2] * found$se.fit, units[2] * noise[[2]], noise[[1]])
}

set.seed(1)
d <- data.frame(x = x, y = y)
result <- switch(arguments[2],
  bam = seconds(function() with_band(bam(y ~ s(x, k = 40), data = d, discrete = TRUE))),
  gam = seconds(function() with_band(gam(y ~ s(x, k = 40), data = d, family = arguments[3], method = "REML"))),
  expert = seconds(function() suppressWarnings(expert_predictions(arguments[3], d, seq(0, 1, length.out = 400)))),
  predict = unlist(Map(function(rows, new) {
    tryCatch(suppressWarnings(expert_predictions(arguments[3], rows, new)), error = function(e) rep(NaN, 4 * length(new)))
  }, split(d, group), split(at, at_group))),
  locpoly = seconds(function() for (h in bandwidths) KernSmooth::locpoly(x, y, drv = 1, bandwidth = h, gridsize = 401)),
  survey = {
    groups <- split(d, group)
    fit <- function(part) bam(y ~ s(x, k = 40), data = part, discrete = TRUE)
    fit(groups[[1]])
    system.time(for (part in groups) fit(part))[["elapsed"]]
  },
  reml = unlist(lapply(split(d, group), reml_curves))
)
writeBin(as.double(result), file.path(arguments[1], "result"))
