"""A copy between the host's memory and a device's."""
