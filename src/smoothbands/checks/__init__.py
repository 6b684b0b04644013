"""Diagnostics, and the summary."""
