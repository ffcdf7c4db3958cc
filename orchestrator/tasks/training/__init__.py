"""One step of training: forward, loss, backward and the optimiser."""
