"""The built-in models. Each family is a folder, with its manifest and its layers."""
