"""The gradient of a 3x3 kernel as nine matrix multiplications, for processors with only AVX2.

There, oneDNN takes nearly twice as long over this gradient as over the convolution itself.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _as_rows(x: Tensor) -> Tensor:
    """A row for each pixel, with a pixel of zeros after each line and a line after each image.

    A pixel's neighbour is then always the same number of rows away, and is zero past an edge.
    """
    return functional.pad(x.permute(0, 2, 3, 1), (0, 0, 0, 1, 0, 1)).flatten(0, 2)


def _kernel_gradient(x: Tensor, gradient: Tensor) -> Tensor:
    inputs, gradients = _as_rows(x), _as_rows(gradient)
    count, line = inputs.shape[0], x.shape[3] + 1
    taps = []
    for shift in (down * line + across for down in (-1, 0, 1) for across in (-1, 0, 1)):
        first, end = max(0, -shift), count - max(0, shift)
        taps.append(gradients[first:end].T @ inputs[first + shift : end + shift])
    return torch.stack(taps, 1).unflatten(1, (3, 3)).permute(0, 3, 1, 2)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor) -> Tensor:
        context.save_for_backward(x, kernel)
        return functional.conv2d(x, kernel, padding=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, kernel = context.saved_tensors
        return functional.conv_transpose2d(gradient, kernel, padding=1), _kernel_gradient(
            x, gradient
        )


class _Convolution(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and not torch.is_autocast_enabled("cpu"):
            return _Convolve.apply(x, self.weight)
        return functional.conv2d(x, self.weight, padding=1)


def rewritten(convolution: nn.Conv2d) -> nn.Module:
    """A layer with the same parameter, or the convolution itself if nothing would be gained."""
    geometry = convolution.kernel_size, convolution.stride, convolution.padding
    fits = geometry == ((3, 3), (1, 1), (1, 1)) and convolution.bias is None
    if fits and torch.backends.cpu.get_cpu_capability() == "AVX2":
        return _Convolution(convolution.weight)
    return convolution
