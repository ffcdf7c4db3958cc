"""A module for each kind of data that --inputs takes, whose `reader` is a samples.Reader."""
