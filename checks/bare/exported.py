"""Times an exported cell through the functions of its own run.py."""

import importlib
import os
import sys

import numpy as np
from loop import serve

sys.dont_write_bytecode = True
sys.path.insert(0, os.environ["WORKER_CONVERTED"])
run = importlib.import_module("run")
inputs = dict(np.load(run.HERE / "sample-inputs.npz"))
model = run.Model(inputs)
in_flight = len(getattr(model, "requests", [None]))


def times(passes: int) -> list[float]:
    depth = passes if in_flight > 1 else min(passes, run.SETTINGS["passes_per_timing"])
    return [run.time_passes(model, inputs, depth) for _ in range(passes // depth)]


for _ in range(3):
    model(inputs)
run.median_pass(model, inputs, 1)
serve(times, in_flight=in_flight)
