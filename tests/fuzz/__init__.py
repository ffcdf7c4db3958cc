"""Seeded and short in the test suite. `make fuzz` runs them long, the C++ under sanitizers."""
