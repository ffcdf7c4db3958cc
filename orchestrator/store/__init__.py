"""Files: what ships with Fairlap, its cache, suites and results."""
