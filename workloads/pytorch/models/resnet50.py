"""ResNet-50 from PyTorch's ordinary layers."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from workloads.harness.adapter import Job
from workloads.harness.tensors import Array, Tensors
from workloads.models import resnet50 as layout

INPUTS = ("images",)
OUTPUTS = ("logits",)


def _parameter(values: Array) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(values))


def _folded(weights: Tensors, image_size: int, conv: layout.Conv) -> nn.Module:
    kernel, bias = layout.folded(weights, conv)
    kernel, padding = layout.trimmed(conv, kernel, image_size)
    side = kernel.shape[-1]
    layer = nn.Conv2d(conv.inputs, conv.outputs, side, conv.stride, padding, device="meta")
    layer.weight, layer.bias = _parameter(kernel), _parameter(bias)
    return layer


def _ordinary(weights: Tensors, conv: layout.Conv) -> nn.Module:
    # The meta device skips drawing random weights that would be thrown away.
    sizes = conv.inputs, conv.outputs, conv.kernel, conv.stride, conv.kernel // 2
    layer = nn.Conv2d(*sizes, bias=False, device="meta")
    layer.weight = _parameter(weights[f"{conv.name}.weight"])
    norm = nn.BatchNorm2d(conv.outputs, eps=layout.EPSILON)
    norm.load_state_dict(
        {part: torch.from_numpy(weights[f"{conv.norm}.{part}"]) for part in layout.NORM_PARTS}
    )
    return nn.Sequential(layer, norm)


class Bottleneck(nn.Module):
    def __init__(self, unit: Callable[[layout.Conv], nn.Module], block: layout.Block) -> None:
        super().__init__()
        self.reduce = unit(block.reduce)
        self.spatial = unit(block.spatial)
        self.expand = unit(block.expand)
        self.shortcut = unit(block.projection) if block.projection else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.reduce(x).relu_()
        y = self.spatial(y).relu_()
        y = self.expand(y)
        y += self.shortcut(x)
        return torch.relu_(y)


def build(job: Job, fold: bool) -> nn.Module:
    weights = job.weights()
    unit = partial(_folded, weights, job.image_size or 0) if fold else partial(_ordinary, weights)
    classifier = nn.Linear(layout.FEATURES, len(weights["fc.bias"]), device="meta")
    classifier.weight = _parameter(weights["fc.weight"])
    classifier.bias = _parameter(weights["fc.bias"])
    return nn.Sequential(
        unit(layout.STEM),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        *(Bottleneck(unit, block) for block in layout.BLOCKS),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        classifier,
    )
