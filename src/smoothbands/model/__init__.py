"""What is assumed: the checked series, priors, means, kernels and noise."""
