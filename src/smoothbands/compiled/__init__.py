"""Numba's plumbing: caching, lanes, memory and threads."""
