"""ResNet-50 as someone would time it without Fairlap, sharing no code with it.

Each script takes `stock` or `best` and a thread count. For each line {"passes": N} it times N
passes, and prints their times.
"""
