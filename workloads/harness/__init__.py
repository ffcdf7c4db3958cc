"""The protocol and timing loop of Python workers: standard library and NumPy only."""
