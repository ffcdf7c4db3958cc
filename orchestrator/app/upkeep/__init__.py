"""Preparing for measurements and clearing up after them."""
