"""Saves a cell's model in files that its framework loads without Fairlap."""
