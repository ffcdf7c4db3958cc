"""Real servers on loopback, which a test starts and stops."""
