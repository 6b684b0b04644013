// Student-t noise, written as normal noise with a gamma precision for each row, so that f can be integrated out.
data {
  int n, m;
  array[n] real x;
  array[m] real at;
  vector[n] y;
  vector[3] scales;
  real shortest;
}
parameters {
  real<lower=shortest> length_scale;
  real<lower=0> signal_sd, noise_sd;
  vector<lower=0>[n] precisions;
}
model {
  [length_scale, signal_sd, noise_sd] ~ cauchy(0, scales);
  precisions ~ gamma(2, 2);
  y ~ multi_normal_cholesky(zeros_vector(n), cholesky_decompose(
        add_diag(gp_exp_quad_cov(x, signal_sd, length_scale), square(noise_sd) ./ precisions)));
}
generated quantities {
  array[m] real curve;
  {
    matrix[n, n] root = cholesky_decompose(
        add_diag(gp_exp_quad_cov(x, signal_sd, length_scale), square(noise_sd) ./ precisions));
    matrix[n, m] loadings = mdivide_left_tri_low(root, gp_exp_quad_cov(x, at, signal_sd, length_scale));
    curve = normal_rng(loadings' * mdivide_left_tri_low(root, y),
                       sqrt(square(signal_sd) - columns_dot_self(loadings)'));
  }
}
