"""The reference side of text generation: its fixture, the scorer and seeded checkpoints."""
