"""A fit in one file, which holds only numbers and text."""
