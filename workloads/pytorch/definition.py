"""A job's model as a PyTorch module: a built-in one, or the user's."""

import importlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType

import torch

from workloads.harness.adapter import Job
from workloads.harness.channel import folder
from workloads.pytorch import factories


@dataclass(frozen=True)
class Definition:
    # Its argument says whether to apply Fairlap's rewrites, which only a built-in model has.
    build: Callable[[bool], torch.nn.Module]
    inputs: Sequence[str]
    outputs: Sequence[str]
    is_the_users: bool

    def examples(self, job: Job) -> tuple[torch.Tensor, ...]:
        given = job.inputs("a")
        return tuple(torch.from_numpy(given[name]) for name in self.inputs)


def module(job: Job) -> ModuleType:
    return importlib.import_module(f"workloads.pytorch.models.{job.definition}")


def find(job: Job) -> Definition:
    file = folder("fixture") / factories.RECORD
    if not file.exists():
        inputs, outputs = module(job).names()
        return Definition(lambda fold: module(job).build(job, fold).eval(), inputs, outputs, False)
    record = json.loads(file.read_text(encoding="utf-8"))
    call = factories.Call(**record["call"])

    def build(_: bool) -> torch.nn.Module:
        model = factories.make(call)[0]
        # Only a factory makes its weights anew. Any other model has just read them from its files.
        if call.format == "torch":
            weights = {name: torch.from_numpy(values) for name, values in job.weights().items()}
            model.load_state_dict(weights, strict=False)
        return model

    return Definition(build, record["inputs"], record["outputs"], True)
