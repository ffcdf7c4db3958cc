"""The TensorFlow contender."""
