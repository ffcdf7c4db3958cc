"""Causal language models, which are stored as checkpoints of transformers."""
