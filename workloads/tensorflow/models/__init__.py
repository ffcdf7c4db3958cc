"""One module for each model definition. Each has `arrange`, `layers`, and `folded` or `loss`."""
