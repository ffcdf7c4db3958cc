"""One module a definition, with `build(job, fold)` and `names()`, and for training `loss`."""
