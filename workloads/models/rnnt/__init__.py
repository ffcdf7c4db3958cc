"""RNN-T, a recurrent transducer that turns speech into characters."""
