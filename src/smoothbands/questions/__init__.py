"""Bands, shape and comparisons."""
