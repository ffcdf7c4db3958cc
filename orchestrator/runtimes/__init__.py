"""Locks and environments; starting, freezing and removing workers."""
