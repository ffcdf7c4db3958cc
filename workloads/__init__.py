"""Everything that runs where the workers run. Imports nothing from the orchestrator."""
