"""A summary as text, Markdown and CSV."""
