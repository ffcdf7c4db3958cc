"""One folder a family of models: their manifest, and what every framework needs to know."""
