"""Which parts a model has. `best.posterior_of` is the way in."""
