"""`orchestrate explain`: where a wrong output comes from."""
