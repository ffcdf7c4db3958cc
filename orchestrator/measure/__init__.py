"""Fixtures, runs, rounds and the race between paths."""
