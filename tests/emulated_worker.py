"""Run in PyTorch's environment: makes a fixture, then the outputs of workers that compute in each
emulated arithmetic. `python -m tests.emulated_worker FOLDER`, where FOLDER holds request.json.

An inference worker is PyTorch's own folded module, which rounds other numbers than the reference
does, as a real worker would.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import torch

from workloads.harness import tensors
from workloads.harness.adapter import Job
from workloads.harness.optimizer import Optimizer
from workloads.pytorch import definition
from workloads.reference import steps
from workloads.reference.__main__ import _facts, _subject
from workloads.reference.arithmetic import EMULATED
from workloads.reference.subject import Request
from workloads.reference.torch_arithmetic import Emulating

ARITHMETICS = ("tf32", "tf32-rounded", "bf32", "bf16")


def infer(request, folder):
    job = Job(
        "", request.task, None, request.batch, "cpu", "fp32", 1, "", {}, 0, request.definition
    )
    model = definition.find(job)
    module = model.build(True)
    for which in "ab":
        inputs = [torch.from_numpy(job.inputs(which)[name]) for name in model.inputs]
        for name in ARITHMETICS:
            with torch.no_grad(), Emulating(EMULATED[name]):
                results = module(*inputs)
            results = results if isinstance(results, tuple) else (results,)
            outputs = {n: t.numpy() for n, t in zip(model.outputs, results, strict=True)}
            kept = tensors.thinned(outputs, request.thinning)
            tensors.write(folder / f"{name}-{which}.safetensors", kept)


def train(request, folder):
    subject, count = _subject(request, folder / "source", folder / "shared"), len(request.rows)
    batches = [subject.examples(which, count) for which in "ab"]
    shares = np.bincount(np.arange(request.batch) * count // request.batch) / request.batch
    for name in ARITHMETICS:
        updates = steps.first_steps(subject, Optimizer(), batches, shares, EMULATED[name])
        tensors.write(folder / f"{name}-a.safetensors", updates | {"timed": np.ones(2)})


if __name__ == "__main__":
    out = Path(sys.argv[1])
    os.environ["WORKER_FIXTURE"] = str(out / "shared")
    asked = Request(**json.loads((out / "request.json").read_text()))
    (out / "shared").mkdir(exist_ok=True)
    (out / "facts.json").write_text(json.dumps(_facts(asked, out)))
    # A user's module is its own reference, so its emulated outputs are the fixture's.
    if asked.format is None:
        (train if asked.task == "training" else infer)(asked, out)
