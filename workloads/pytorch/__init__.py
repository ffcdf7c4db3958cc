"""The PyTorch contender."""
