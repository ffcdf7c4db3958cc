"""One module a definition, with `arrange(inputs)`, `layers(job)` and `folded(job, dtype)`."""
