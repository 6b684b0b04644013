"""Matplotlib figures of results that are computed elsewhere."""
