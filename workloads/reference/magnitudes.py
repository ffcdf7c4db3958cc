"""Measures errors so that huge values, such as a mask of -1e9, do not hide the ordinary ones."""

import itertools

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.reference.arithmetic import MASKED

# Values are set apart if they are at least 2**5, and their binary exponent is 3 above the rest's.
_LEAST_EXPONENT, _GAP = 5, 3
# A few values may be small by chance. So they must be this many, unless the gap is very wide or the
# large ones are all alike, as a mask's are.
_FEWEST_ORDINARY, _LEAST_ORDINARY_SHARE, _WIDE_GAP = 4, 0.1, 12


def large_above(values: Array) -> float | None:
    """A magnitude that parts an output's huge values from its others, if a gap lies there."""
    sizes = np.abs(values[np.isfinite(values)])
    if sizes.max(initial=0) < 2.0**_LEAST_EXPONENT:
        return None
    each = np.frexp(sizes[sizes > 0])[1]
    counts = np.bincount(each - each.min())
    exponents = np.flatnonzero(counts) + each.min()
    for lower, upper in itertools.pairwise(exponents):
        if upper > _LEAST_EXPONENT and upper - lower >= _GAP:
            ordinary = counts[: lower - each.min() + 1].sum()
            are_many = ordinary >= max(_FEWEST_ORDINARY, _LEAST_ORDINARY_SHARE * each.size)
            threshold = 2.0 ** int(upper - 2)
            are_alike = sizes.max() < 1.1 * sizes[sizes >= threshold].min()
            if are_many or are_alike or upper - lower >= _WIDE_GAP:
                return threshold
    return None


def with_infinite_masks(values: Array, arithmetic: str) -> Array:
    """Turns the masks that a precision may saturate into infinities, which allow for that."""
    limit = MASKED
    if arithmetic == "fp16" and (threshold := large_above(values)):
        limit = max(threshold, 6e4)
    saturated = np.abs(values) > limit
    return np.where(saturated, np.copysign(np.inf, values), values) if saturated.any() else values


def _relative_error(output: Array, exact: Array) -> float:
    norm = np.linalg.norm
    return float(norm(output - exact) / (norm(exact) or 1))


def output_error(output: Array, exact: Array) -> float:
    """The relative L2 error of the ordinary values or of the huge ones, whichever is larger.

    For integers and booleans it is the share that differs. Another shape errs by 1.
    """
    if output.shape != exact.shape:
        return 1.0
    if output.dtype.kind != "f":
        known = exact == exact
        return float(np.mean(output[known] != exact[known])) if known.any() else 0.0
    sizes, threshold = np.abs(exact), large_above(exact)
    parts = [sizes < (threshold or MASKED)]
    if threshold:
        parts.append((sizes >= threshold) & (sizes < MASKED))
    return float(np.max([_relative_error(output[part], exact[part]) for part in parts]))


def error(outputs: Tensors, exact: Tensors) -> float:
    """The largest error among the outputs. It is NaN if any of theirs is."""
    return float(np.max([output_error(outputs[name], exact[name]) for name in exact]))


def rounding_error(outputs: Tensors, exact: Tensors) -> float:
    """The largest error among the outputs that rounding changes only a little.

    A near tie changes an index or the number of boxes by any amount, so those do not count.
    """
    continuous = {
        name: values
        for name, values in exact.items()
        if outputs[name].dtype.kind == "f" and outputs[name].shape == values.shape
    }
    return error(outputs, continuous) if continuous else 0.0
