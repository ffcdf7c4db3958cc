"""A task for tests: how long a model's very first pass takes, where less is better."""
