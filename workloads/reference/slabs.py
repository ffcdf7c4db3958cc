"""Large 3D convolutions in float64, computed as many small 2D ones.

PyTorch's only float64 kernel first writes out every window of its input. For a whole volume of
224x224x160 that would take over 100 GB.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

# Windows of this size stay in the processor's cache, and in memory that the allocator reuses.
_MOST_WINDOW_BYTES = 2**23


def _bands(plane: Tensor, kernel: Tensor, stride: Sequence[int]) -> Iterator[tuple[slice, Tensor]]:
    """The 2D convolution of a padded plane, a few rows at a time, each with its place."""
    taps, step = kernel.shape[2], stride[0]
    row_bytes = plane[:, :, 0].nbytes * math.prod(kernel.shape[2:]) // stride[1]
    rows = max(1, _MOST_WINDOW_BYTES // row_bytes)
    for first in range(0, (plane.shape[2] - taps) // step + 1, rows):
        band = plane[:, :, first * step : (first + rows - 1) * step + taps]
        yield slice(first, first + rows), functional.conv2d(band, kernel, None, stride)


def convolved(
    x: Tensor, kernel: Tensor, bias: Tensor | None, stride: Sequence[int], padding: Sequence[int]
) -> Tensor:
    """Does what conv3d does, by adding each slice of `x` to the output slices that it reaches.

    The kernel's taps along the depth are stacked as output channels. A slice's windows are then
    written out once for all of them, and the matrix multiplications are larger.
    """
    axes = zip(x.shape[2:], kernel.shape[2:], stride, padding, strict=True)
    sides = [(side + 2 * pad - taps) // step + 1 for side, taps, step, pad in axes]
    result = x.new_zeros((len(x), len(kernel), *sides))
    if bias is not None:
        result += bias.view(-1, 1, 1, 1)
    # With a stride, a slice meets only every nth tap, and its depth decides which.
    stacks = [kernel.movedim(2, 0)[phase :: stride[0]].flatten(0, 1) for phase in range(stride[0])]
    for depth in range(x.shape[2]):
        last_reached, phase = divmod(depth + padding[0], stride[0])
        if not len(stacks[phase]):
            continue
        plane = functional.pad(x[:, :, depth], (padding[2], padding[2], padding[1], padding[1]))
        for rows, by_tap in _bands(plane, stacks[phase], stride[1:]):
            for tap, part in enumerate(by_tap.split(len(kernel), 1)):
                if 0 <= last_reached - tap < sides[0]:
                    result[:, :, last_reached - tap, rows].add_(part)
    return result


class InSlabs(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten.convolution.default and args[0].dim() == 5:
            x, kernel, bias, stride, padding, dilation, transposed, _, groups = args
            is_plain = not transposed and groups == 1 and set(dilation) == {1}
            if is_plain and x.nbytes * math.prod(kernel.shape[2:]) > _MOST_WINDOW_BYTES:
                # A single number stands for all three axes.
                return convolved(x, kernel, bias, (stride * 3)[:3], (padding * 3)[:3])
        return func(*args, **(kwargs or {}))
