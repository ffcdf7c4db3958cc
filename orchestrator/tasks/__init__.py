"""The kinds of work that can be measured, a folder for each. domain/registry.py lists them."""
