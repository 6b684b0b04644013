// The paper's model, with f integrated out.
data {
  int n;
  array[n] real x;
  vector[n] y;
  vector[3] scales;
}
parameters {
  real<lower=0> length_scale, signal_sd, noise_sd;
}
model {
  [length_scale, signal_sd, noise_sd] ~ cauchy(0, scales);
  y ~ multi_normal_cholesky(zeros_vector(n),
                            cholesky_decompose(add_diag(gp_exp_quad_cov(x, signal_sd, length_scale), square(noise_sd))));
}
