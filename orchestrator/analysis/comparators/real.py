"""The comparators of scores, features and pixels."""

from collections.abc import Iterator, Mapping

import numpy as np

from orchestrator.analysis.comparators import slices
from orchestrator.analysis.comparators.base import Array, Pair, Rules, WrongOutputError
from orchestrator.analysis.tolerances import LEAST_TOLERANCE

# Where the reference is infinite, an engine may hold the largest number of its type instead.
_SATURATED = {"fp16": 6e4, "int8": 1e3}
_SATURATED_OTHERWISE = 1e30
# Engines approximate sigmoid, tanh and erf to about this absolute error. A softmax is as exact in
# its small values as in its large ones, until they underflow.
_APPROXIMATION, _UNDERFLOW = 1e-6, 1e-30


def relative_error(found: Array, exact: Array) -> float:
    """The relative L2 error. The reference holds NaN wherever an output is not checked."""
    checked, norm = ~np.isnan(exact), np.linalg.norm
    return float(norm(found[checked] - exact[checked]) / (norm(exact[checked]) or 1))


def _tolerance(whole: slices.Whole, rules: Rules) -> float:
    """In fp32, one ill-conditioned output does not widen the tolerance of the others."""
    if rules.arithmetic != "fp32" or not whole.scale:
        return rules.tolerance
    return min(rules.tolerance, max(LEAST_TOLERANCE, 10 * whole.rounding / whole.scale))


def _is_softmax(values: Array) -> bool:
    """Two probabilities that sum to 1 may come from a sigmoid, so it takes three."""
    axes = [axis for axis, size in enumerate(values.shape) if size > 2]
    return bool(values.min() >= 0) and any(np.allclose(values.sum(axis), 1) for axis in axes)


def _negligible(pairs: Mapping[str, Pair], whole: slices.Whole, rules: Rules) -> float:
    if rules.arithmetic == "fp32" and all(_is_softmax(pair.reference) for pair in pairs.values()):
        return _UNDERFLOW
    return _APPROXIMATION * min(1, whole.scale or 1)


def _error(sums: slices.Sums) -> float:
    return float(np.sqrt(sums.squared_error.sum() / (sums.squared_reference.sum() or 1)))


def _compare_places(pairs: Mapping[str, Pair], places: Mapping[str, Array], rules: Rules) -> float:
    """Compares the marked places as a whole, and then slice by slice."""
    sums = {which: slices.sums_of(pairs[which], at) for which, at in places.items() if at.any()}
    if not sums:
        return 0
    whole = slices.Whole.of([by_axis[0] for by_axis in sums.values()])
    tolerance = _tolerance(whole, rules)
    limits = slices.Limits(tolerance, _negligible(pairs, whole, rules), rules.arithmetic == "int8")
    errors = {which: _error(by_axis[0]) for which, by_axis in sums.items()}
    wrong = list(slices.wrong_slices(sums, limits))
    culprit = max(errors, key=errors.__getitem__)
    if errors[culprit] > tolerance:
        what = f"errs by {errors[culprit]:.1e}, and {rules.precision} allows {tolerance:.1e}"
    elif wrong:
        culprit, what = wrong[0][0], "is right on average, but not at the scale of each part"
    else:
        return errors[culprit]
    pair = pairs[culprit]
    positions = {axis: found for which, axis, found in wrong if which == culprit}
    raise _located(what, culprit, pair, places[culprit], positions, errors[culprit])


def _located(
    what: str, which: str, pair: Pair, checked: Array, positions: dict[int, Array], error: float
) -> WrongOutputError:
    """Names the rows and the channels that are wrong, unless that is all of them."""
    shape = pair.reference.shape
    wrongness = np.abs(np.subtract(pair.output, pair.reference, np.zeros(shape), where=checked))
    some = {
        axis: found
        for axis, found in positions.items()
        if axis != slices.VECTORS and len(found) < shape[axis]
    }
    channel_axis = min(some.keys() - {0}, key=lambda a: len(some[a]) / shape[a], default=None)
    rows = some.get(0)
    if channel_axis is not None and rows is not None:
        # A wrong row spoils most channels a little, and a wrong channel most rows.
        row_share, channel_share = (
            len(rows) / shape[0],
            len(some[channel_axis]) / shape[channel_axis],
        )
        if channel_share > max(row_share, 0.5):
            channel_axis = None
        elif row_share > 0.5:
            rows = None
    channels = [] if channel_axis is None else some[channel_axis].tolist()
    if channel_axis is not None:
        # The worst elements are then sought in those channels, however small their values are.
        np.moveaxis(wrongness, channel_axis, 0)[
            np.setdiff1d(range(shape[channel_axis]), channels)
        ] = 0
    named_rows = [] if rows is None else rows.tolist()
    return WrongOutputError(what, which, wrongness, error, named_rows, channels, channel_axis)


def _refuse(places: Array, what: str, which: str) -> None:
    if places.any():
        raise WrongOutputError.at(places, what, which)


class RealValues:
    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        for which, pair in pairs.items():
            _refuse(~np.isfinite(pair.output), "holds NaN or infinity", which)
        checked = {which: ~np.isnan(pair.reference) for which, pair in pairs.items()}
        return _compare_places(pairs, checked, rules)


class MaskedValues:
    """For real values among which there are infinities, or huge numbers such as a mask of -1e9."""

    def _layers(self, pairs: Mapping[str, Pair]) -> Iterator[dict[str, Array]]:
        """The ordinary places, and then the huge ones."""
        sizes = {which: np.abs(pair.reference) for which, pair in pairs.items()}
        ordinary = {
            which: sizes[which] < (pair.large_above or np.inf) for which, pair in pairs.items()
        }
        yield ordinary
        yield {which: np.isfinite(sizes[which]) & ~ordinary[which] for which in pairs}

    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        saturated = _SATURATED.get(rules.arithmetic, _SATURATED_OTHERWISE)
        for which, pair in pairs.items():
            output, reference = pair.output.astype(np.float64), pair.reference
            lost = np.isinf(reference) & ~(np.copysign(1, reference) * output >= saturated)
            _refuse(lost, "lacks an infinity that the reference has", which)
            stray = np.isfinite(reference) & ~np.isfinite(output)
            _refuse(stray, "holds NaN or infinity where the reference does not", which)
        return max(_compare_places(pairs, places, rules) for places in self._layers(pairs))


class NearZero:
    """For an output that is zero but for rounding, and so has no relative error."""

    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        noise = [np.abs(p.rounding).max() for p in pairs.values() if p.rounding is not None]
        allowed = max(rules.tolerance / 10, 30 * max(noise, default=0))
        for which, pair in pairs.items():
            too_large = ~(np.abs(pair.output - pair.reference) <= allowed)
            _refuse(too_large, f"should be zero, to within {allowed:.1e}", which)
        return 0
