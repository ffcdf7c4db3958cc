"""Run in PyTorch's environment: makes the fixtures of many factories in one process, and the
outputs of PyTorch for them, right and with faults planted inside the model.

`python -m tests.fixture_maker FOLDER` works on each folder in FOLDER that holds a request.json.
"""

import json
import os
import random
import sys
from dataclasses import replace
from pathlib import Path

import torch

from workloads.harness import tensors
from workloads.harness.adapter import Job
from workloads.pytorch import definition
from workloads.pytorch.adapter import PyTorchAdapter
from workloads.reference.__main__ import _facts
from workloads.reference.subject import RefusalError, Request

PATHS = {"eager": {}, "traced": {"trace": True, "channels_last": True, "cast": True}}
FAULTY_LAYERS = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Embedding)


def write_passes(adapter, job, folder, label):
    for which in "ab":
        adapter.load(job.inputs(which))
        for _ in range(2):
            if adapter.restore_inputs:
                adapter.restore_inputs()
            adapter.forward()
        tensors.write(folder / f"{label}-{which}.safetensors", adapter.outputs())
    adapter._modes.close()


def inner_fault(kind, draw):
    """A forward hook that spoils a layer's output in one way."""
    row, channel, kept = draw.random(), draw.random(), []

    def spoil(layer, inputs, output):
        output = output.clone()
        kept.append(output)
        if kind == "row":
            output[int(row * len(output))] = 0
        elif kind == "channel":
            axis = 1 if isinstance(layer, torch.nn.Conv1d | torch.nn.Conv2d) else -1
            output.select(axis, int(channel * output.shape[axis])).neg_()
        return kept[0] if kind == "stale" else output

    return spoil


def write_inner_faults(job, folder, count):
    draw, defined = random.Random(folder.name), definition.find(job)
    for number in range(count):
        model, kind = defined.build(False), ("row", "channel", "stale")[number % 3]
        # An attention layer uses its projection's weights without calling it.
        layers = [layer for layer in model.modules() if type(layer) in FAULTY_LAYERS]
        draw.choice(layers).register_forward_hook(inner_fault(kind, draw))
        for which in "ab":
            given = job.inputs(which)
            outputs = model(*(torch.from_numpy(given[name]) for name in defined.inputs))
            named = {n: t.numpy() for n, t in zip(defined.outputs, outputs, strict=True)}
            tensors.write(folder / f"fault-{kind}-{number}-{which}.safetensors", named)


def make(folder):
    request = Request(**json.loads((folder / "request.json").read_text()))
    wanted = json.loads((folder / "wanted.json").read_text())
    os.environ["WORKER_FIXTURE"] = str(folder / "shared")
    (folder / "shared").mkdir()
    try:
        facts = _facts(request, folder)
    except RefusalError as refusal:
        facts = {"refusal": str(refusal)}
    (folder / "facts.json").write_text(json.dumps(facts))
    if "refusal" in facts:
        return
    # The reference switched PyTorch's fast kernels off.
    torch.backends.mkldnn.enabled = True
    job = Job(folder.name, "inference", None, request.batch, "cpu", request.arithmetic, 1, "", {})
    for path in wanted["paths"]:
        on_path = replace(job, settings=PATHS[path])
        write_passes(PyTorchAdapter(on_path), on_path, folder, path)
    write_inner_faults(job, folder, wanted["inner_faults"])


if __name__ == "__main__":
    for file in sorted(Path(sys.argv[1]).glob("*/request.json")):
        make(file.parent)
