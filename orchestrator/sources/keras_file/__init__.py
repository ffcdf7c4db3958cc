"""A Keras model in a .keras file, or in the older HDF5 format."""
