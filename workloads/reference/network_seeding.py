"""Seeded weights for any network. Its `adjust_seeded_weights` then sets their scales right."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from workloads.harness.tensors import Array
from workloads.pytorch.network import Network

_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def _deviation(module: nn.Module, shape: tuple[int, ...]) -> float:
    """Matrices and tables keep the size of their input, and kernels that of a ReLU's input."""
    if len(shape) < 2:
        return 0.05
    terms: float = math.prod(shape[1:])
    if isinstance(module, _TRANSPOSED):
        terms = shape[0] * math.prod(shape[2:]) / math.prod(module.stride)
    return float(((1 if len(shape) == 2 else 2) / terms) ** 0.5)


def _drawn(module: nn.Module, name: str, shape: tuple[int, ...], seed: int) -> Array:
    # Each tensor has a stream of its own, so it is the same whatever else the network holds.
    random = np.random.default_rng([seed, 0, zlib.crc32(name.encode())])
    if len(shape) == 1 and name.endswith(("weight", "running_var")):
        # No gain is 1, so that a contender that mislays one is caught.
        return random.uniform(0.8, 1.2, shape).astype(np.float32)
    values = random.standard_normal(shape, np.float32)
    values *= _deviation(module, shape)
    if isinstance(module, nn.Linear) and len(shape) == 2 and shape[1] > 1:
        # Centred rows keep the mean of positive features out of the outputs, where it would be
        # the same for every input.
        values -= values.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    return values


def fill(network: Network, seed: int) -> None:
    for name, tensor in network.stored().items():
        module = network.get_submodule(name.rpartition(".")[0])
        tensor.data = torch.from_numpy(_drawn(module, name, tuple(tensor.shape), seed))
    with torch.no_grad():
        network.adjust_seeded_weights()


def measure_statistics(network: Network, one_pass: Callable[[], object]) -> None:
    """Gives each batch norm the mean and variance of its input in `one_pass`, a pass in float64."""
    norms = [m for m in network.modules() if getattr(m, "running_mean", None) is not None]
    # During the pass, a module holds float64 copies in place of these.
    own = {norm: (norm.running_mean, norm.running_var) for norm in norms}

    def measure(norm: Any, arguments: tuple[torch.Tensor, ...]) -> None:
        by_channel = arguments[0].transpose(0, 1).flatten(1)
        measured = by_channel.mean(1), by_channel.var(1)
        copies = norm.running_mean, norm.running_var
        for kept, copy, values in zip(own[norm], copies, measured, strict=True):
            # Coarse rounding hides the last bits, which depend on the processor and the number of
            # threads, so a seed gives the same file everywhere.
            kept.copy_(copy.copy_(values.bfloat16()))

    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    if hooks:
        one_pass()
    for hook in hooks:
        hook.remove()
