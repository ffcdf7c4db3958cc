"""A model's forward pass on a batch that is ready."""
