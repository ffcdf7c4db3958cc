"""Emulated precisions on PyTorch's tensors.

The reference's own layers call these functions. `Emulating` applies them to any other module.
"""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from workloads.pytorch.precision import PRODUCTS
from workloads.reference import torch_selections
from workloads.reference.arithmetic import (
    LARGEST,
    MASKED,
    TF32_BITS,
    TF32_OFFSETS,
    Arithmetic,
)

# Beside their result, these return statistics for the backward pass, which stay in fp32.
_NORMS = ("native_batch_norm", "native_group_norm", "native_layer_norm")


def _in_tf32(x: torch.Tensor, kind: str) -> torch.Tensor:
    bits = x.detach().contiguous().view(torch.int32)
    if offset := TF32_OFFSETS[kind]:
        bits = torch.where(x.abs() < MASKED, bits + offset, bits)
    cut = (bits & TF32_BITS).view(torch.float32)
    if not (x.requires_grad and torch.is_grad_enabled()):
        return cut
    operand = x + (cut - x.detach())
    # The backward pass multiplies in TF32 too, so a gradient is cut on its way back.
    operand.register_hook(lambda gradient: _in_tf32(gradient, kind))
    return operand


def _rounded(x: torch.Tensor, kind: str | None) -> torch.Tensor:
    """Does what arithmetic.rounded does, many times faster."""
    if kind is None or not x.numel():
        return x
    if kind in TF32_OFFSETS:
        return _in_tf32(x, kind)
    # A gradient is rounded too, on its way back.
    if x.min() < -MASKED:
        x = torch.where((x < -MASKED) & x.isfinite(), -LARGEST[kind], x)
    return (x.half() if kind == "fp16" else x.bfloat16()).float()


def operands(
    arithmetic: Arithmetic, site: Hashable, x: torch.Tensor, y: torch.Tensor, axis: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    if not arithmetic.reads_operands:
        return _rounded(x, arithmetic.operand), _rounded(y, arithmetic.operand)
    first, second = arithmetic.operands(site, x.detach().numpy(), y.detach().numpy(), axis)
    return torch.from_numpy(first), torch.from_numpy(second)


def stored(arithmetic: Arithmetic, x: torch.Tensor) -> torch.Tensor:
    return _rounded(x, arithmetic.stored)


def flop(work: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return float(counter.get_total_flops())


class Emulating(TorchDispatchMode):
    """Emulates a precision in any module. Use a new one for each pass."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        super().__init__()
        self._arithmetic = arithmetic
        self._matmul_count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, name = list(args), func.overloadpacket.__name__
        product = PRODUCTS.get(name)
        if name == "convolution_backward" and args[0].dtype == torch.float32:
            args[:3] = (_rounded(x.detach(), self._arithmetic.operand) for x in args[:3])
        if product and args[product.first].dtype == torch.float32:
            self._matmul_count += 1
            both = slice(product.first, product.first + 2)
            x, y = (operand.detach() for operand in args[both])
            args[both] = operands(self._arithmetic, self._matmul_count, x, y, product.axis)
        result = torch_selections.call(self._arithmetic, func, args, kwargs or {})
        if name == "_to_copy" and args[0].dtype == torch.float64:
            # A model that asks for fp32, as for the boxes of RoIAlign, gets it in any precision.
            return result
        outputs = result if isinstance(result, tuple) else (result,)
        for output in outputs[:1] if name in _NORMS else outputs:
            single = isinstance(output, torch.Tensor) and output.dtype == torch.float32
            if single and self._arithmetic.stored and not func.is_view:
                output.copy_(stored(self._arithmetic, output))
        return result
