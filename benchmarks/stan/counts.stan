// Poisson (family 1) or binomial (2) counts, or the bins of a density (3), at distinct x.
data {
  int n, family;
  array[n] real x;
  array[n] int y, sizes;
  real level, scale, shortest;
}
parameters {
  real<lower=shortest> length_scale;
  real<lower=0> signal_sd;
  vector[n] shocks;
}
transformed parameters {
  vector[n] f = level + signal_sd * cholesky_decompose(add_diag(gp_exp_quad_cov(x, 1.0, length_scale), 1e-8)) * shocks;
}
model {
  length_scale ~ cauchy(0, scale);
  signal_sd ~ cauchy(0, 1);
  signal_sd ~ normal(0, 20);
  shocks ~ std_normal();
  if (family == 1) y ~ poisson_log(f + log(to_vector(sizes)));
  else if (family == 2) y ~ binomial_logit(sizes, f);
  else y ~ multinomial_logit(f);
}
generated quantities {
  vector[n] curve = family == 1 ? exp(f) : family == 2 ? inv_logit(f) : softmax(f) / (x[2] - x[1]);
}
