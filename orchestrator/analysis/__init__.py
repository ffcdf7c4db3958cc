"""Pure: output checks, medians, intervals and verdicts."""
