"""The ResNet-50 that contenders are held against: eager, in plain operations."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from workloads.harness.tensors import Tensors
from workloads.models.resnet50 import BLOCKS, CONVS, EPSILON, FEATURES, STEM, Conv, shapes
from workloads.reference import torch_arithmetic
from workloads.reference.arithmetic import EXACT, Arithmetic

# With every gain near 1 a seeded network is chaotic: bf16 errs by 0.46, as much as a fault does.
_LAST_GAIN = 0.1
# An identity block of the first stage.
_FAULT = BLOCKS[1]

Weights = dict[str, torch.Tensor]


def forward(
    weights: Weights,
    inputs: Weights,
    arithmetic: Arithmetic = EXACT,
    faulty: bool = False,
    before_norm: Callable[[Conv, torch.Tensor], None] | None = None,
) -> Weights:
    """The logits. `faulty` drops one block, to show how large a structural fault's error is."""
    stored = partial(torch_arithmetic.stored, arithmetic)
    operands = partial(torch_arithmetic.operands, arithmetic)

    def unit(conv: Conv, x: torch.Tensor) -> torch.Tensor:
        x, kernel = operands(conv.name, x, weights[f"{conv.name}.weight"], 0)
        x = stored(functional.conv2d(x, kernel, None, conv.stride, conv.kernel // 2))
        if before_norm:
            before_norm(conv, x)
        mean, variance, gain, shift = (
            stored(weights[f"{conv.norm}.{part}"])[:, None, None]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        return stored((x - mean) * (gain / torch.sqrt(variance + EPSILON)) + shift)

    x = functional.max_pool2d(unit(STEM, inputs["images"]).relu(), 3, 2, 1)
    for block in BLOCKS:
        if faulty and block is _FAULT:
            continue
        shortcut = unit(block.projection, x) if block.projection else x
        x = unit(block.spatial, unit(block.reduce, x).relu()).relu()
        x = stored(unit(block.expand, x) + shortcut).relu()
    features, classifier = operands("fc", x.mean(dim=(2, 3)), weights["fc.weight"], 0)
    return {"logits": stored(features @ classifier.T + weights["fc.bias"])}


def seeded_weights(random: np.random.Generator, classes: int, calibration: Weights) -> Tensors:
    """He-initialised weights whose batch-norm statistics are those of the calibration batch."""
    shape = shapes(classes)
    last = {block.expand for block in BLOCKS}
    drawn = {}
    for conv in CONVS:
        deviation = (2 / (conv.inputs * conv.kernel**2)) ** 0.5
        drawn[f"{conv.name}.weight"] = random.normal(0, deviation, shape[f"{conv.name}.weight"])
        # No gain is 1 and no shift 0, so that a contender that mislays either is caught.
        gain = _LAST_GAIN if conv in last else 1.0
        drawn[f"{conv.norm}.weight"] = gain * random.uniform(0.8, 1.2, conv.outputs)
        drawn[f"{conv.norm}.bias"] = gain * random.normal(0, 0.1, conv.outputs)
    classifier = random.normal(0, FEATURES**-0.5, shape["fc.weight"])
    # Features are all positive: centred rows keep their mean out of the logits, where it would
    # be the same for every input.
    drawn["fc.weight"] = classifier - classifier.mean(axis=1, keepdims=True)
    drawn["fc.bias"] = random.normal(0, 0.05, classes)
    weights = {name: torch.from_numpy(values).float().double() for name, values in drawn.items()}

    def calibrate(conv: Conv, x: torch.Tensor) -> None:
        # Coarse rounding hides the last bits, which depend on the processor and the number of
        # threads, so a seed gives the same file everywhere.
        weights[f"{conv.norm}.running_mean"] = x.mean(dim=(0, 2, 3)).bfloat16().double()
        weights[f"{conv.norm}.running_var"] = x.var(dim=(0, 2, 3)).bfloat16().double()

    forward(weights, calibration, before_norm=calibrate)
    return {name: values.float().numpy() for name, values in weights.items()}
