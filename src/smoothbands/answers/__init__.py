"""What the posterior says, in the caller's units."""
