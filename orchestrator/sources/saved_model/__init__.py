"""A TensorFlow SavedModel."""
