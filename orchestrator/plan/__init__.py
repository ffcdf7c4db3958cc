"""Pure functions that expand a run's options into cells, and put them in a seeded order."""
