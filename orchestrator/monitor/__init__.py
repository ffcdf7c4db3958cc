"""Facts about the machine on which workers run, and what it does while they are timed."""
