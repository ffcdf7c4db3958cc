"""Workers in containers, through the Docker SDK."""
