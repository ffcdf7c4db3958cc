"""Text generation with the `generate` loop and the caches of transformers."""
