"""Decoding photos into batches, to see whether a loader can keep a model fed."""
