"""`--model FILE.py:FACTORY`: the user's function, which gives a module and example inputs."""

import importlib.util
import inspect
import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from workloads.harness.channel import folder
from workloads.pytorch.flat import Flat

# The file in the fixture that records the call and the names of the module's inputs and outputs.
RECORD = "factory.json"
_BATCH = ("batch", "batch_size")


class FactoryError(Exception):
    """The user's factory cannot be used. The message says why, and what to do."""


@dataclass(frozen=True)
class Call:
    file: str
    name: str
    seed: int
    batch: int
    # The factory's keyword arguments. `optional` names those that it need not accept.
    sizes: dict[str, int]
    optional: list[str]
    # The model's format, and the settings of its source.
    format: str = "torch"
    loading: dict[str, Any] = field(default_factory=dict)


def _function(call: Call) -> Callable[..., Any]:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder("model")))
    spec = importlib.util.spec_from_file_location("fairlap_model", folder("model") / call.file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(function := getattr(module, call.name, None)):
        defined = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == spec.name]
        raise FactoryError(
            f"it has no {call.name}. Name one of: {', '.join(defined) or 'nothing yet'}"
        )
    return function  # type: ignore[no-any-return]


def _arguments(function: Callable[..., Any], call: Call) -> dict[str, int]:
    takes = {name.lower(): name for name in inspect.signature(function).parameters}
    for name in call.sizes.keys() - takes.keys() - set(call.optional):
        flag = "--image-size" if name == "image_size" else f"--axes {name}"
        raise FactoryError(f"{call.name} has no parameter {name}. Add one, or leave {flag} out")
    offered = dict.fromkeys(_BATCH, call.batch) | call.sizes
    return {takes[name]: size for name, size in offered.items() if name in takes}


def make(call: Call) -> tuple[Flat, dict[str, torch.Tensor], bool]:
    """Calls the factory. Returns the module, its examples, and whether it took a batch size."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(call.seed % 2**32)
    function = _function(call)
    arguments = _arguments(function, call)
    returned = function(**arguments)
    pair = isinstance(returned, tuple | list) and len(returned) == 2
    if not (pair and isinstance(returned[0], torch.nn.Module)):
        raise FactoryError(
            f"{call.name} returned a {type(returned).__name__}. Return the module and its example "
            "inputs, as in `return model, (torch.randn(1, 3, 224, 224),)`"
        )
    module, given = returned
    keywords = list(given) if isinstance(given, Mapping) else None
    if keywords is None:
        listed = given if isinstance(given, tuple | list) else [given]
        given = {f"input_{number}": example for number, example in enumerate(listed)}
    if not given or not all(isinstance(example, torch.Tensor) for example in given.values()):
        raise FactoryError(
            f"the example inputs of {call.name} must be a tensor, or a tuple or dict of tensors. "
            "Fix other arguments in a module that wraps yours"
        )
    sized = any(name.lower() in _BATCH for name in arguments)
    return Flat(module, keywords).to("cpu", torch.float32).eval(), dict(given), sized
