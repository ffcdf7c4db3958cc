"""Programs that expose a model's intermediate values, for `orchestrate explain`."""
