"""`orchestrate export`: a folder with which a cell runs without Fairlap."""
