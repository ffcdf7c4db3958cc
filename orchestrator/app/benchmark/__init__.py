"""Measuring on one machine: planning a run, estimating it, carrying it out and resuming it."""
