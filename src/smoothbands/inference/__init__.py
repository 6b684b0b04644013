"""Likelihoods, the quadrature over hyperparameters, and the distributions that result."""
