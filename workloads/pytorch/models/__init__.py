"""One module for each model definition, with `build(job, fold)`, `names()` and maybe `loss`."""
