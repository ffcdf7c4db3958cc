"""The OpenNN contender: a C++ worker, and the script that compiles it."""
