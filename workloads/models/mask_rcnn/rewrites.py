"""Faster ways to the same results, which only the tuned paths use."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.mask_rcnn import MaskRCNNPredictor
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import FrozenBatchNorm2d


class _ScaledConvolution(nn.Module):
    """A trained convolution and its frozen norm, which scales the kernel and not the output."""

    def __init__(self, convolution: nn.Conv2d, scale: Tensor, shift: Tensor) -> None:
        super().__init__()
        self.weight = convolution.weight
        self._stride, self._padding = convolution.stride, convolution.padding
        self.register_buffer("scale", scale, persistent=False)
        self.register_buffer("shift", shift, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight * self.scale
        return functional.conv2d(x, kernel, self.shift, self._stride, self._padding)


@torch.no_grad()
def _folded(convolution: nn.Conv2d, norm: FrozenBatchNorm2d, training: bool) -> nn.Module:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    shift, scale = norm.bias - norm.running_mean * scale, scale[:, None, None, None]
    if training and convolution.weight.requires_grad:
        return _ScaledConvolution(convolution, scale, shift)
    convolution.weight = nn.Parameter(convolution.weight * scale, requires_grad=False)
    convolution.bias = nn.Parameter(shift, requires_grad=False)
    return convolution


def fold_norms(resnet: nn.Module, training: bool) -> None:
    """Folds each norm into its convolution, which torchvision registers just before it."""
    for parent in list(resnet.modules()):
        for (name, layer), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(norm, FrozenBatchNorm2d):
                setattr(parent, name, _folded(layer, norm, training))
                setattr(parent, norm_name, nn.Identity())


def at_windows(head: RPNHead, windows: Tensor, ratios: Tensor) -> tuple[Tensor, Tensor]:
    """The objectness and the offsets of one anchor at the centre of each 3x3 window."""
    convolution = head.conv[0][0]
    hidden = functional.conv2d(windows, convolution.weight, convolution.bias).relu()
    each = torch.arange(hidden.shape[0], device=hidden.device).view_as(ratios)
    objectness = head.cls_logits(hidden).flatten(1)
    offsets = head.bbox_pred(hidden).reshape(*objectness.shape, 4)
    return objectness[each, ratios], offsets[each, ratios]


def masks_of_classes(predictor: MaskRCNNPredictor, features: Tensor, classes: Tensor) -> Tensor:
    """Computes only the mask of each region's own class, and not those of all classes."""
    hidden, last = predictor.relu(predictor.conv5_mask(features)), predictor.mask_fcn_logits
    kernels, biases = last.weight.flatten(1)[classes], last.bias[classes]
    logits = torch.baddbmm(biases[:, None, None], kernels[:, None], hidden.flatten(2))
    return logits.view(-1, *hidden.shape[2:])
