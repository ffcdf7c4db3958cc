"""Records to test the pure layers with."""

import importlib

from checks import made_up
from checks.made_up import CATALOG, host
from workloads.models.blueprint import Sizes

__all__ = ["CATALOG", "GPU", "blueprint", "host", "manifest", "result", "runs"]
GPU = {"name": "Ada", "uuid": "GPU-a", "memory_bytes": 16 << 30, "capability": (8, 9)}


def manifest(**flags):
    return made_up.manifest(host(gpus=[GPU], driver="580.1"), **flags)


def runs(cell, speeds, **changes):
    """One run a round, at these throughputs."""
    return [
        made_up.run(cell.id, number, [[cell.case.batch / speed] * 3], **changes)
        for number, speed in enumerate(speeds, 1)
    ]


def result(speeds, **flags):
    """A manifest and its runs, from each cell's throughputs."""
    stored = manifest(**flags)
    cells = zip(stored.plan.cells, speeds, strict=True)
    return stored, [run for cell, of_cell in cells for run in runs(cell, of_cell)]


def blueprint(name, **sizes):
    model = CATALOG.models[name]
    defaults = {"image_size": model.image_size or 0, "sequence_length": model.sequence_length or 0}
    family = importlib.import_module(f"workloads.models.{model.family}")
    return family.blueprint(model.config, Sizes(**defaults | sizes))
