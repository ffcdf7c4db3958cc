"""What a command holds open while it works: the cache, the runtimes and the claims on devices."""
