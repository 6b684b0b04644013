"""Densities: a sample is counted in bins, and fitted as Poisson counts."""
