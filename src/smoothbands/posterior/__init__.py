"""The integral over the hyperparameters, the choice of parts, and the curves that follow."""
