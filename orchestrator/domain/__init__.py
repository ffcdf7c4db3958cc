"""The project's words, as types."""
