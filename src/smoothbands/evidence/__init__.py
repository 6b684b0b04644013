"""The marginal likelihood at fixed hyperparameters."""
