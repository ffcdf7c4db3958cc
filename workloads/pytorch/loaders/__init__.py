"""A module for each form of a user's PyTorch model. `factories.make` chooses among them."""
