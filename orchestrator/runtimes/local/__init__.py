"""Workers as plain processes, in uv environments or the user's own."""
