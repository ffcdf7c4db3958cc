"""One folder a model: its manifest, and what every framework needs to know of it."""
