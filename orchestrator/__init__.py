"""Fairlap: which framework is fastest for this model on this machine?"""

__version__ = "0.1.0"
