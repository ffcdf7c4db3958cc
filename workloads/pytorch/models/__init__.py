"""One module a model, each with `build(job, fold)` and the names of its `INPUTS` and `OUTPUTS`."""
