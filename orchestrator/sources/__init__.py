"""The ways in which --model can name a model, a folder for each. domain/registry.py lists them."""
