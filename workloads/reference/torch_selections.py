"""Shows an arithmetic the PyTorch operators that choose by comparing scores, such as top-k."""

from typing import Any

import torch

from workloads.harness.tensors import Array
from workloads.reference.arithmetic import Arithmetic

# By operator, the position of its `dim` among its arguments, and that argument's default.
_AXES = {
    "aten.topk.default": (2, -1),
    "aten.sort.default": (1, -1),
    "aten.sort.stable": (9, -1),
    "aten.kthvalue.default": (2, -1),
    "aten.max.dim": (1, None),
    "aten.min.dim": (1, None),
    "aten.median.dim": (1, None),
    "aten.argmax.default": (1, None),
    "aten.argmin.default": (1, None),
}
_UNORDERED = ("torchvision.nms.default",)
_FILTERS = ("aten.nonzero.default", "aten.masked_select.default")


def _is_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype == torch.bool


def _can_tie(operator: str, scores: torch.Tensor) -> bool:
    """argmax and its kin are defined to take the first of equal integers, as models rely on."""
    if not scores.numel() or not scores.ndim:
        return False
    if scores.dtype in (torch.float32, torch.float64):
        return True
    is_integer = scores.dtype in (torch.int32, torch.int64)
    return is_integer and operator in ("aten.topk.default", "aten.sort.default")


def call(arithmetic: Arithmetic, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Calls any operator. One that ranks floats gets its indices through `arithmetic.select`."""
    name, result = str(func), func(*args, **kwargs)
    if name in _UNORDERED:
        arithmetic.note_unordered()
    if name in _FILTERS or (name == "aten.index.Tensor" and any(map(_is_mask, args[1]))):
        arithmetic.note_filter()
    if name not in _AXES or not _can_tie(name, args[0]):
        return result
    is_unsorted = name == "aten.topk.default" and not [*args[4:], kwargs.get("sorted", True)][0]
    position, default = _AXES[name]
    axis = args[position] if position < len(args) else kwargs.get("dim", default)
    scores = args[0].detach() if axis is not None else args[0].detach().flatten()
    axis = (axis or 0) % scores.ndim
    with_axis = (*scores.shape[:axis], -1, *scores.shape[axis + 1 :])

    def choose(ranked: Array) -> Array:
        chosen = func(torch.from_numpy(ranked).reshape(args[0].shape), *args[1:], **kwargs)
        indices: Array = (chosen[1] if isinstance(chosen, tuple) else chosen).numpy()
        return indices.reshape(with_axis)

    indices = torch.from_numpy(arithmetic.select(scores.numpy(), axis, choose, not is_unsorted))
    if not isinstance(result, tuple):
        return indices.reshape(result.shape)
    return scores.gather(axis, indices).reshape(result[0].shape), indices.reshape(result[1].shape)
