"""Facts about the machine on which workers run."""
