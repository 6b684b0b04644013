"""The squared-exponential kernel, as a banded problem."""
