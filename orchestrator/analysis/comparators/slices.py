"""Holds each row and each channel of a real-valued output to the tolerance, at its own scale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import numpy as np

from orchestrator.analysis.comparators.base import Array, Pair

# Stands for the slices that are single vectors along the last axis, such as one token's features.
VECTORS = -1
# No slice is held to less than this multiple of the worst rounding of any slice along its axis.
_ROUNDING_ROOM = 4
# The accepted chance that some slice along an axis, and its rounding, are both small by accident.
_FALSE_ALARM = 1e-5


@dataclass(frozen=True)
class Sums:
    """Totals over the checked places of each slice along one axis."""

    places: Array
    nonzero: Array
    squared_reference: Array
    squared_error: Array
    squared_rounding: Array
    # The places for which the rounding is known.
    rounded_places: Array

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def _by_axis(values: Array) -> dict[int, Array]:
    """Sums over all axes but one, for each axis. The large array is read only twice."""
    last = values.ndim - 1
    vectors = values.sum(axis=last, dtype=np.float64)
    sums = {last: values.reshape(-1, values.shape[last]).sum(axis=0, dtype=np.float64)}
    for axis in range(last):
        sums[axis] = vectors.sum(axis=tuple(other for other in range(last) if other != axis))
    return sums | ({VECTORS: vectors.ravel()} if last > 1 else {})


def sums_of(pair: Pair, checked: Array) -> dict[int, Sums]:
    """The totals of every slice, by axis. `checked` marks the places that count."""
    reference = np.where(checked, pair.reference, 0)
    error = np.subtract(pair.output, reference, out=np.zeros(reference.shape), where=checked)
    rounding, rounded = np.zeros(reference.shape), np.zeros(reference.shape, bool)
    if pair.rounding is not None:
        rows = pair.rounded_rows or slice(None)
        rounded[rows] = checked[rows]
        rounding[rows] = pair.rounding * rounded[rows]
    nonzero = reference != 0
    squares = (np.square(values, out=values) for values in (reference, error, rounding))
    totals = [_by_axis(values) for values in (checked, nonzero, *squares, rounded)]
    return {axis: Sums(*(total[axis] for total in totals)) for axis in totals[0]}


def _root_mean(squares: Array, count: Array) -> Array:
    return np.asarray(np.sqrt(squares / np.maximum(count, 1)))


@dataclass(frozen=True)
class Whole:
    """The root mean squares of a whole output, over all inputs."""

    scale: float
    rounding: float

    @classmethod
    def of(cls, sums: list[Sums]) -> "Whole":
        def root_mean(squares: str, count: str) -> float:
            total, places = (sum(getattr(s, n).sum() for s in sums) for n in (squares, count))
            return float(np.sqrt(total / max(places, 1)))

        return cls(
            root_mean("squared_reference", "places"),
            root_mean("squared_rounding", "rounded_places"),
        )


@dataclass(frozen=True)
class Limits:
    tolerance: float
    # An absolute error that any slice may have.
    negligible: float
    is_quantised: bool


def _excess(sums: Sums, whole: Whole, limits: Limits) -> Array:
    """Each slice's error over the error that it is allowed. Above 1, the slice is wrong."""
    own = _root_mean(sums.squared_reference, sums.places)
    rounding = _root_mean(sums.squared_rounding, sums.rounded_places)
    # A slice may be small only because its terms happened to cancel, and then it errs as much as
    # any other. The fewer values it has, the likelier that is, and the less its own scale counts.
    doubt = np.maximum(10, (len(own) / _FALSE_ALARM) ** (0.5 / np.maximum(sums.nonzero, 0.1)))
    # Cancelling does not shrink the rounding, so that shows the size of the terms.
    terms = np.maximum(own, rounding * whole.scale / whole.rounding) if whole.rounding else own
    # int8 has one step for a whole tensor, so there a small slice errs as much as a large one.
    has_own_scale = (sums.nonzero > 0) & (not limits.is_quantised)
    least = np.where(has_own_scale, np.minimum(whole.scale, doubt * terms), whole.scale)
    scale = np.maximum(np.maximum(own, least), 1e-300)
    by_chance = 2 * (1 + 2 / np.sqrt(np.maximum(sums.places, 1)))
    relative = np.maximum(limits.tolerance * by_chance, _ROUNDING_ROOM * (rounding / scale).max())
    if limits.is_quantised:
        relative = 2 * relative
    # A row with the cheaper reference has that reference's error too, and no rounding to go by.
    allowed = np.where(sums.rounded_places > 0, 1, 2) * relative * scale + limits.negligible
    return np.asarray(_root_mean(sums.squared_error, sums.places) / allowed)


def wrong_slices(
    by_input: Mapping[str, dict[int, Sums]], limits: Limits
) -> Iterator[tuple[str, int, Array]]:
    """Yields an input's name, an axis and the wrong positions along it, the worst first."""
    whole = Whole.of([sums[0] for sums in by_input.values()])
    for which, sums_by_axis in by_input.items():
        for axis, sums in sums_by_axis.items():
            # A channel has one scale for all inputs, so all of them help to measure it.
            peers = [
                other[axis]
                for other in by_input.values()
                if axis > 0 and axis in other and other[axis].places.shape == sums.places.shape
            ]
            pooled = sum(peers[1:], peers[0]) if peers else sums
            excess = _excess(pooled, whole, limits)
            is_wrong = (excess > 1) & (sums.squared_error >= pooled.squared_error / 10)
            if (positions := np.flatnonzero(is_wrong)).size:
                yield which, axis, positions[np.argsort(-excess[positions], kind="stable")]
