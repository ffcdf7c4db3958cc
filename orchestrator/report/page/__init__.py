"""report.html: one file, with no script, that asks nothing of the network."""
