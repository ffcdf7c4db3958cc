"""Makes the user's PyTorch module and its example inputs, whichever form the model came in."""

import importlib
import random
from types import ModuleType

import numpy as np
import torch

from workloads.pytorch.flat import Flat
from workloads.pytorch.loaders.call import Call as Call
from workloads.pytorch.loaders.call import FactoryError as FactoryError
from workloads.pytorch.loaders.call import Loaded

# The file in the fixture that records the call and the names of the module's inputs and outputs.
RECORD = "factory.json"
# The module under loaders/ for each format.
_LOADERS = {
    "torch": "factory",
    "hub": "hub",
    "torch_export": "exported_program",
    "torchscript": "torchscript",
}


def _loader(call: Call) -> ModuleType:
    return importlib.import_module(f"workloads.pytorch.loaders.{_LOADERS[call.format]}")


def make(call: Call) -> tuple[Flat, dict[str, torch.Tensor], bool]:
    """Returns the module, its examples, and whether those have the call's batch size."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(call.seed % 2**32)
    loaded: Loaded = _loader(call).load(call)
    flat = Flat(loaded.module, list(loaded.examples) if loaded.by_keyword else None)
    return flat.to("cpu", torch.float32).eval(), loaded.examples, loaded.sized


def fresh_inputs(
    call: Call, flat: Flat, stream: np.random.Generator
) -> dict[str, torch.Tensor] | None:
    """Other valid inputs of the examples' shapes, or None if only the examples are known to be."""
    draw = getattr(_loader(call), "draw", None)
    return draw(flat.module, call, stream) if draw else None
