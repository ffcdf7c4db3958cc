"""One module for each model definition, with `build(job, fold)` and `names()`."""
