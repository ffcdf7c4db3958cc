"""One module a definition, whose `subject(request, source, shared)` makes its fixtures."""
