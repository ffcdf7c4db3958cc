"""Lower precisions, emulated in fp32, so that any processor can tell what error to expect."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

Rounding = Callable[[torch.Tensor], torch.Tensor]


def _unchanged(x: torch.Tensor) -> torch.Tensor:
    return x


def _bf16(x: torch.Tensor) -> torch.Tensor:
    return x.bfloat16().float()


def _tf32(x: torch.Tensor) -> torch.Tensor:
    """Ten bits of mantissa, truncated: the worse of the two ways in which GPU kernels do it."""
    return (x.contiguous().view(torch.int32) & ~0x1FFF).view(torch.float32)


@dataclass(frozen=True)
class Arithmetic:
    """How the operands of a product are rounded, and how each stored value is."""

    operand: Rounding = _unchanged
    stored: Rounding = _unchanged


EXACT = Arithmetic()
EMULATED = {"fp32": EXACT, "tf32": Arithmetic(_tf32), "bf16": Arithmetic(_bf16, _bf16)}
