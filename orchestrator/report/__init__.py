"""Results as text, Markdown, CSV, frames and pages."""
