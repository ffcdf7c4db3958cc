"""ResNet-50 from PyTorch's ordinary layers."""

import torch
from torch import nn

from workloads.harness.tensors import Array, Tensors
from workloads.models import resnet50 as layout

OUTPUTS = ("logits",)


def _parameter(values: Array) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(values))


def _unit(weights: Tensors, conv: layout.Conv, fold: bool) -> nn.Module:
    # The meta device skips drawing random weights that would be thrown away.
    layer = nn.Conv2d(
        conv.inputs,
        conv.outputs,
        conv.kernel,
        conv.stride,
        conv.kernel // 2,
        bias=fold,
        device="meta",
    )
    if fold:
        layer.weight, layer.bias = map(_parameter, layout.folded(weights, conv))
        return layer
    layer.weight = _parameter(weights[f"{conv.name}.weight"])
    norm = nn.BatchNorm2d(conv.outputs, eps=layout.EPSILON)
    norm.load_state_dict(
        {part: torch.from_numpy(weights[f"{conv.norm}.{part}"]) for part in layout.NORM_PARTS}
    )
    return nn.Sequential(layer, norm)


class Bottleneck(nn.Module):
    def __init__(self, weights: Tensors, block: layout.Block, fold: bool) -> None:
        super().__init__()
        self.reduce = _unit(weights, block.reduce, fold)
        self.spatial = _unit(weights, block.spatial, fold)
        self.expand = _unit(weights, block.expand, fold)
        self.shortcut = (
            _unit(weights, block.projection, fold) if block.projection else nn.Identity()
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.reduce(x).relu_()
        y = self.spatial(y).relu_()
        y = self.expand(y)
        y += self.shortcut(x)
        return torch.relu_(y)


def build(weights: Tensors, fold: bool) -> nn.Module:
    classifier = nn.Linear(layout.FEATURES, len(weights["fc.bias"]), device="meta")
    classifier.weight = _parameter(weights["fc.weight"])
    classifier.bias = _parameter(weights["fc.bias"])
    return nn.Sequential(
        _unit(weights, layout.STEM, fold),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        *(Bottleneck(weights, block, fold) for block in layout.BLOCKS),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        classifier,
    )
