"""Common operators on which ONNX's reference takes minutes, written for whole arrays.

Each takes a node's attributes and operands. It returns None for a form that it leaves to ONNX.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workloads.harness.tensors import Array

Attributes = dict[str, Any]

# Beyond this, erf is 1 to the last bit of a float64.
_ERF_LIMIT = 6
_ERF_STEPS = 1024
_ERF_GRID = np.arange(-_ERF_LIMIT * _ERF_STEPS, _ERF_LIMIT * _ERF_STEPS + 1) / _ERF_STEPS
_ERF_VALUES = np.array([math.erf(x) for x in _ERF_GRID])
_ERF_SLOPES = 2 / math.sqrt(math.pi) * np.exp(-(_ERF_GRID**2))


def _erf(_: Attributes, x: Array) -> Array:
    """Taylor's series around the nearest point of a table, which errs by about 1e-14."""
    x = np.clip(x, -_ERF_LIMIT, _ERF_LIMIT)
    steps = np.rint(x * _ERF_STEPS)
    index, point = steps.astype(np.intp) + _ERF_LIMIT * _ERF_STEPS, steps / _ERF_STEPS
    values, slopes = (
        t.astype(x.dtype).take(index, mode="clip") for t in (_ERF_VALUES, _ERF_SLOPES)
    )
    rest = x - point
    series = 1 + rest * ((2 * point * point - 1) * rest / 3 - point)
    return np.asarray(values + slopes * rest * series)


def _gelu(given: Attributes, x: Array) -> Array:
    if given.get("approximate") == b"tanh":
        return np.asarray(
            x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
        )
    return np.asarray(x * (1 + _erf(given, x / math.sqrt(2))) / 2)


def _power(_: Attributes, x: Array, exponent: Array) -> Array | None:
    if x.dtype.kind != "f" or exponent.ndim or exponent not in (2, 3):
        return None
    return np.asarray(x * x if exponent == 2 else x * x * x)


def _layer_normalization(
    given: Attributes, x: Array, scale: Array, bias: Array | None = None
) -> Array:
    """ONNX's own computes in fp32 whatever it is given."""
    axes = tuple(range(given.get("axis", -1) % x.ndim, x.ndim))
    centred = x - x.mean(axes, keepdims=True)
    variance = (centred * centred).mean(axes, keepdims=True)
    scaled = centred / np.sqrt(variance + given.get("epsilon", 1e-5)) * scale
    return np.asarray(scaled if bias is None else scaled + bias)


def _last_axes(slices: Iterable[slice]) -> tuple[Any, ...]:
    """An index that applies these slices to an array's last axes."""
    return (..., *slices)


@dataclass(frozen=True)
class _Window:
    """How a kernel moves along each spatial axis."""

    spans: list[int]
    strides: list[int]
    dilations: list[int]
    pads: list[tuple[int, int]]

    @classmethod
    def of(cls, given: Attributes, sizes: tuple[int, ...], kernel: tuple[int, ...]) -> "_Window":
        count = len(sizes)
        strides, dilations = (given.get(name) or [1] * count for name in ("strides", "dilations"))
        spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations, strict=True)]
        automatic = given.get("auto_pad", b"NOTSET")
        listed = (automatic != b"VALID" and given.get("pads")) or [0] * 2 * count
        pads = list(zip(listed[:count], listed[count:], strict=True))
        if automatic.startswith(b"SAME"):
            axes = zip(sizes, strides, spans, strict=True)
            totals = (
                max(0, (-(-size // step) - 1) * step + span - size) for size, step, span in axes
            )
            pads = [(total // 2, total - total // 2) for total in totals]
            pads = (
                pads if automatic == b"SAME_UPPER" else [(after, before) for before, after in pads]
            )
        return cls(spans, strides, dilations, pads)

    def overhang(self, sizes: tuple[int, ...]) -> list[tuple[int, int]]:
        """The padding that `ceil_mode` adds. A last window must begin before the input ends."""
        added = []
        for size, span, step, (before, after) in zip(
            sizes, self.spans, self.strides, self.pads, strict=True
        ):
            padded = before + size + after
            last_start = -(-(padded - span) // step) * step
            added.append((0, last_start + span - padded if last_start < before + size else 0))
        return added

    def views(self, padded: Array) -> Array:
        """The axes are the batch, the channels, the kernel's taps, and then the positions."""
        count = len(self.spans)
        spatial = tuple(range(2, 2 + count))
        steps = (slice(None, None, step) for step in (*self.strides, *self.dilations))
        views = sliding_window_view(padded, self.spans, spatial)[_last_axes(steps)]
        return np.asarray(np.moveaxis(views, spatial, range(-count, 0)))


def _padded(x: Array, pads: list[tuple[int, int]], value: float = 0) -> Array:
    return np.pad(x, [(0, 0), (0, 0), *pads], constant_values=value) if np.any(pads) else x


def _by_channel(values: Array, like: Array, axis: int = 1) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - axis - 1))


def _convolution(given: Attributes, x: Array, weights: Array, bias: Array | None = None) -> Array:
    window, groups = _Window.of(given, x.shape[2:], weights.shape[2:]), given.get("group", 1)
    views = window.views(_padded(x, window.pads))
    positions, kernels = views.shape[x.ndim :], weights.reshape(groups, len(weights) // groups, -1)
    result = np.empty((len(x), len(weights), *positions), x.dtype)
    # One sample at a time, since its columns repeat the input once for each tap.
    for sample, view in zip(result, views, strict=True):
        columns = view.reshape(groups, kernels.shape[2], math.prod(positions))
        sample[...] = (kernels @ np.ascontiguousarray(columns)).reshape(sample.shape)
    return result if bias is None else result + _by_channel(bias, result)


def _transposed_convolution(
    given: Attributes, x: Array, weights: Array, bias: Array | None = None
) -> Array | None:
    if "output_shape" in given or given.get("auto_pad", b"NOTSET") != b"NOTSET":
        return None
    sizes, groups = x.shape[2:], given.get("group", 1)
    window = _Window.of(given, sizes, weights.shape[2:])
    reaches = (np.array(sizes) - 1) * window.strides + 1
    whole = reaches + window.spans - 1 + given.get("output_padding", 0)
    result = np.zeros((len(x), groups * weights.shape[1], *whole), x.dtype)
    columns = x.reshape(len(x), groups, -1, math.prod(sizes))
    for tap in np.ndindex(weights.shape[2:]):
        kernels = weights[(..., *tap)].reshape(groups, -1, weights.shape[1]).swapaxes(1, 2)
        starts = np.multiply(tap, window.dilations)
        places = map(slice, starts, starts + reaches, window.strides)
        result[_last_axes(places)] += (kernels.copy() @ columns).reshape(len(x), -1, *sizes)
    kept = (slice(a, size - b) for size, (a, b) in zip(whole, window.pads, strict=True))
    result = result[_last_axes(kept)]
    return np.asarray(result if bias is None else result + _by_channel(bias, result))


def _pooled(given: Attributes, x: Array, combine: np.ufunc, padding: float, beyond: float) -> Array:
    """`padding` is the value of the declared padding, and `beyond` that of the overhang."""
    window = _Window.of(given, x.shape[2:], given["kernel_shape"])
    padded = _padded(x, window.pads, padding)
    if given.get("ceil_mode"):
        padded = _padded(padded, window.overhang(x.shape[2:]), beyond)
    views = window.views(padded)
    first, *others = (views[:, :, *tap] for tap in np.ndindex(*given["kernel_shape"]))
    result = first.copy()
    for other in others:
        combine(result, other, out=result)
    return result


def _max_pool(given: Attributes, x: Array) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _pooled(given, x, np.maximum, lowest, lowest)


def _average_pool(given: Attributes, x: Array) -> Array:
    counts = _pooled(given, np.ones_like(x[:1, :1]), np.add, given.get("count_include_pad", 0), 0)
    return _pooled(given, x, np.add, 0, 0) / counts


# NumPy multiplies matrices of integers without BLAS. A float64 holds every sum of bytes exactly.


def _centred(values: Array, zero: Array | None) -> Array:
    return values.astype(np.float64) - (0 if zero is None else zero)


def _requantised(real: Array, scale: Array, zero: Array) -> Array:
    limits = np.iinfo(zero.dtype)
    return np.asarray(np.clip(np.rint(real / scale) + zero, limits.min, limits.max), zero.dtype)


def _integer_matmul(
    _: Attributes, a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None
) -> Array:
    if a_zero is not None and a_zero.ndim == 1 and a_zero.size > 1:
        a_zero = a_zero[:, None]
    return np.asarray(_centred(a, a_zero) @ _centred(b, b_zero)).astype(np.int32)


def _integer_convolution(
    given: Attributes, x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None
) -> Array:
    weights = _centred(w, None if w_zero is None else _by_channel(w_zero, w, axis=0))
    return _convolution(given, _centred(x, x_zero), weights).astype(np.int32)


def _quantised_matmul(given: Attributes, *operands: Array) -> Array | None:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
    if a_scale.size > 1 or scale.size > 1 or {a.dtype.kind, b.dtype.kind} - set("iu"):
        return None
    sums = _integer_matmul(given, a, b, a_zero, b_zero)
    return _requantised(sums * a_scale * b_scale, scale, zero)


def _quantised_convolution(given: Attributes, *operands: Array) -> Array:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = operands
    sums = _integer_convolution(given, x, w, x_zero, w_zero)
    if bias and bias[0] is not None:
        sums += _by_channel(bias[0], sums)
    return _requantised(sums * x_scale * _by_channel(w_scale, sums), scale, zero)


OPERATORS: dict[str, Callable[..., Array | None]] = {
    "AveragePool": _average_pool,
    "Conv": _convolution,
    "ConvInteger": _integer_convolution,
    "ConvTranspose": _transposed_convolution,
    "Erf": _erf,
    "Gelu": _gelu,
    "LayerNormalization": _layer_normalization,
    "MatMulInteger": _integer_matmul,
    "MaxPool": _max_pool,
    "Pow": _power,
    "QLinearConv": _quantised_convolution,
    "QLinearMatMul": _quantised_matmul,
}
