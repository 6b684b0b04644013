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

bam_with_band <- function(d) {
  model <- bam(y ~ s(x, k = 40), data = d, discrete = TRUE)
  predict(model, data.frame(x = seq(min(d$x), max(d$x), length.out = 400)), se.fit = TRUE)
}

# For each group: the mean, the standard error and the multiplier of a 95% simultaneous band, at the points `at`.
reml_curves <- function(d) {
  model <- gam(y ~ s(x, k = min(50, nrow(d) / 2)), data = d, method = "REML")
  basis <- predict(model, data.frame(x = at), type = "lpmatrix")
  covariance <- vcov(model, unconditional = TRUE)
  error <- sqrt(rowSums((basis %*% covariance) * basis))
  reach <- apply(abs(basis %*% t(rmvn(2000, 0 * coef(model), covariance))) / error, 2, max)
  c(basis %*% coef(model), error, quantile(reach, 0.95))
}

set.seed(1)
d <- data.frame(x = x, y = y)
result <- switch(arguments[2],
  bam = seconds(function() bam_with_band(d)),
  gam = seconds(function() gam(y ~ s(x, k = 40), data = d, family = arguments[3], method = "REML")),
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
