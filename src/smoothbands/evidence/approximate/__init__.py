"""The marginal likelihood of the families that are not Gaussian."""
