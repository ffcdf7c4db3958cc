"""Working on stored results: reports, comparisons, merges, histories, imports and loading."""
