"""Linear algebra at fixed hyperparameters. Arrays in and out."""
