"""Fairlap's rewrites of a model, which hold for any weights. docs/method.md describes them."""

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.models.layers import NORM_PARTS, Attention, Conv, Pair


def live_taps(side: int, kernel: int, stride: int, before: int, after: int) -> slice | None:
    """The kernel's taps along one axis that give the same single output without any padding.

    Returns None if there are several outputs, or if there is nothing to trim.
    """
    single = (side + before + after - kernel) // stride == 0
    return slice(before, before + side) if single and before + side <= kernel > side else None


def folded(weights: Tensors, conv: Conv) -> tuple[Array, Array, Pair]:
    """Folds a batch norm into its convolution, and returns the new kernel, bias and padding.

    Taps that meet nothing but padding are removed from the kernel.
    """
    gain, shift, mean, variance = (
        weights[f"{conv.norm}.{part}"].astype(np.float64) for part in NORM_PARTS
    )
    scale = gain / np.sqrt(variance + conv.epsilon)
    kernel, padding = weights[f"{conv.name}.weight"] * scale[:, None, None, None], conv.padding
    down, across = (
        live_taps(conv.side, taps, conv.stride, width, width)
        for taps, width in zip(conv.kernel, conv.padding, strict=True)
    )
    if down and across:
        kernel, padding = kernel[..., down, across], (0, 0)
    return kernel.astype(np.float32), (shift - mean * scale).astype(np.float32), padding


def projections(weights: Tensors, attention: Attention, merge: bool) -> list[tuple[Array, Array]]:
    """The weight and bias of each projection of an attention layer, with the output's last.

    With `merge`, projections that read the same sequence become one matrix multiplication.
    """
    query, key, value, output = attention.projections
    groups = [[query], [key], [value]]
    if merge:
        is_self_attention = attention.reads[0] == attention.reads[1]
        groups = [[query, key, value]] if is_self_attention else [[query], [key, value]]

    def joined(names: list[str], part: str) -> Array:
        arrays = [weights[f"{name}.{part}"] for name in names]
        return np.concatenate(arrays) if arrays[1:] else arrays[0]

    return [(joined(names, "weight"), joined(names, "bias")) for names in (*groups, [output])]
