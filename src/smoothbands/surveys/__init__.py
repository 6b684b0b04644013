"""One row of shape features for each of many curves."""
