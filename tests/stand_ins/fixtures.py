"""Putting NVML's stand-in in place for a test that runs the probe's code in its own process."""

import json

from tests.stand_ins import pynvml
from workloads.probe import gpu_sensors, gpus


def stand_in_state(folder, monkeypatch):
    """Gives a function that sets the stand-in's state."""
    for module in (gpu_sensors, gpus):
        monkeypatch.setattr(module, "pynvml", pynvml)
    monkeypatch.setenv("STAND_IN_STATE", str(folder / "state"))

    def set_state(**state):
        # Replaced whole, since a window's thread may be reading it.
        (folder / "next-state").write_text(json.dumps(state))
        (folder / "next-state").replace(folder / "state")

    return set_state
