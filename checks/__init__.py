"""Benchmarks and hardware checks: too long or too particular for the tests. See the Makefile."""
