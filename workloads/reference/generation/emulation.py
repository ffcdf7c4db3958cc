"""A lower precision, emulated on a model that computes in float32, so that any CPU can run it."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from workloads.pytorch.precision import PRODUCTS
from workloads.reference import torch_arithmetic
from workloads.reference.arithmetic import EMULATED, Arithmetic

_ARITHMETICS = EMULATED | {
    # These are fp16's ten bits of mantissa with float32's range. Engines keep the few values that
    # would overflow in a wider type, and one that fails to is wrong.
    "fp16": Arithmetic("tf32-rounded", "tf32-rounded"),
    "int8": EMULATED["bf16"],
    "int4": EMULATED["bf16"],
}
# The largest integer of a quantised weight, and how many weights share a scale. None stands for
# all those of one output channel.
_QUANTISED = {"int8": (127, None), "int4": (7, 32)}
# A dense layer's weights are rounded this many at a time, which keeps the copies small.
_SLAB_VALUES = 2**22


def quantised(weights: torch.Tensor, largest: int, group: int | None) -> torch.Tensor:
    """Rounds weights of shape [outputs, inputs] symmetrically, to the nearest."""
    outputs, inputs = weights.shape
    group = group or inputs
    groups = torch.nn.functional.pad(weights, (0, -inputs % group)).reshape(outputs, -1, group)
    scales = (groups.abs().amax(-1, keepdim=True) / largest).clamp_min(1e-30)
    return (groups / scales).round_().mul_(scales).reshape(outputs, -1)[:, :inputs]


class Emulating(TorchDispatchMode):
    """Rounds the operands and results of matrix multiplications, and the sums of activations.

    Norms, softmax and the angles of rotary positions stay in float32, as they do in every engine.
    """

    def __init__(self, arithmetic: str) -> None:
        super().__init__()
        self._arithmetic = _ARITHMETICS[arithmetic]
        self._quantisation = _QUANTISED.get(arithmetic)

    def _multiply(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.matmul(*torch_arithmetic.operands(self._arithmetic, None, x, y, None))

    def _dense(self, x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        results = []
        for slab in weights.T.split(max(1, _SLAB_VALUES // len(weights))):
            rounded = quantised(slab, *self._quantisation) if self._quantisation else slab
            results.append(self._multiply(x, rounded.T))
        return torch.cat(results, dim=1)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if name in ("mm", "addmm", "bmm", "baddbmm"):
            first = PRODUCTS[name].first
            x, y = args[first : first + 2]
            # An outer product is how transformers multiplies positions by their frequencies.
            if x.shape[-1] == 1:
                return func(*args, **kwargs)
            result = self._dense(x, y) if y.ndim == 2 else self._multiply(x, y)
            if first:
                result = kwargs.get("alpha", 1) * result + kwargs.get("beta", 1) * args[0]
            return torch_arithmetic.stored(self._arithmetic, result)
        result = func(*args, **kwargs)
        is_activation = name == "add" and result.ndim >= 3 and result.shape[-1] > 1
        if is_activation and result.dtype == torch.float32:
            return torch_arithmetic.stored(self._arithmetic, result)
        return result
