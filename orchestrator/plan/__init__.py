"""Pure: options to cells, in a seeded order."""
