"""`--model FILE.py:FACTORY`: a function of the user's that makes a PyTorch module."""
