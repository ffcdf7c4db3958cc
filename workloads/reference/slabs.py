"""Large 3D convolutions in float64, one slice of the output at a time.

PyTorch's only float64 kernel first writes out every window of its input. For a whole volume of
224x224x160 that would take over 100 GB.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

_MOST_WINDOW_BYTES = 2**28


def convolved(x: Tensor, kernel: Tensor, bias: Tensor | None, stride: Any, padding: Any) -> Tensor:
    depth, taps = x.shape[2], kernel.shape[2]
    starts = range(-padding[0], depth + padding[0] - taps + 1, stride[0])
    result = None
    for index, start in enumerate(starts):
        # Taps that fall on the padding add nothing, so they are left out.
        first, last = max(start, 0), min(start + taps, depth)
        slab, live = x[:, :, first:last], kernel[:, :, first - start : last - start]
        part = functional.conv3d(slab, live, bias, stride, (0, *padding[1:]))
        if result is None:
            result = x.new_empty((*part.shape[:2], len(starts), *part.shape[3:]))
        result[:, :, index] = part[:, :, 0]
    return result


class InSlabs(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten.convolution.default and args[0].dim() == 5:
            x, kernel, bias, stride, padding, dilation, transposed, _, groups = args
            is_plain = not transposed and groups == 1 and set(dilation) == {1}
            window_bytes = x.nbytes * math.prod(kernel.shape[2:])
            if is_plain and padding[0] < kernel.shape[2] and window_bytes > _MOST_WINDOW_BYTES:
                return convolved(x, kernel, bias, stride, padding)
        return func(*args, **(kwargs or {}))
