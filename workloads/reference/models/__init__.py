"""One module for each model definition. Its `subject(request, source, shared)` gives a Subject."""
