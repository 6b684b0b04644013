"""The Matern kernels and the spline, as state-space models."""
