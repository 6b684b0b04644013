"""The public objects. Their methods only pass things on to `questions`, `checks`, `plots` and `storage`."""
