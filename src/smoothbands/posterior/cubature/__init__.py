"""Integration over the many hyperparameters of a model with parts, by weighted points around its modes."""
