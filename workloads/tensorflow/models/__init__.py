"""One module a model, each with `layers(weights)` and `folded(job, dtype)`."""
