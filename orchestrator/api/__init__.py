"""The Python API. The command line is a layer over its `operations` and its `errors`."""
