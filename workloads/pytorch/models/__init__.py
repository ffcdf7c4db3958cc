"""One module a model, each with `build(weights, fold)` and the names of its `OUTPUTS`."""
