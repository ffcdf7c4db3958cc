"""ResNet-50 as someone would time it without Fairlap, sharing no code with it.

Each script reads its sizes and its path's settings from a job.json, and runs one pass. Then for
each line {"passes": N} it times N passes, and prints their times.
"""
