"""What every comparator is given, and how it reports a wrong output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Pair:
    """One output for one input, beside its reference. Both have one shape, with an axis or more."""

    output: Array
    # It holds NaN wherever the output is not checked.
    reference: Array
    # What rounding to the case's precision changed in the reference, in the rows `rounded_rows`.
    rounding: Array | None = None
    # Empty if `rounding` covers every row.
    rounded_rows: list[int] = field(default_factory=list)
    # For indices, the scores by which the model chose them.
    scores: Array | None = None
    # The magnitude that parts the output's huge values from its ordinary ones.
    large_above: float | None = None


@dataclass(frozen=True)
class Rules:
    precision: str
    # The arithmetic whose rounding is expected, which for fp32 on a GPU is tf32.
    arithmetic: str
    tolerance: float
    # For indices, the axis of the scores, and how far rounding may move a score.
    index_axis: int | None = None
    tie_margin: float = 0
    # Whether the indices may come in any order.
    is_unordered: bool = False


@dataclass
class WrongOutputError(Exception):
    # Completes a sentence that begins with the output's name.
    what: str
    # The name of the input for which the output is wrong.
    input: str
    # It has the output's shape, and is largest at the worst places.
    wrongness: Array
    # The whole output's error, if it has one.
    error: float | None = None
    # The wrong positions along the first axis, and along `channel_axis`.
    rows: list[int] = field(default_factory=list)
    channels: list[int] = field(default_factory=list)
    channel_axis: int | None = None

    @classmethod
    def at(cls, places: Array, what: str, which: str) -> "WrongOutputError":
        """For an output that is wrong at the marked places. It names their rows, unless all are."""
        rows = np.flatnonzero(places.reshape(len(places), -1).any(axis=1)).tolist()
        return cls(what, which, places, rows=rows if len(rows) < len(places) else [])


class Comparator(Protocol):
    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        """The output's error over all inputs, where 0 is exact and 1 is as bad as zeros.

        `pairs` is keyed by the input's name. Raises WrongOutputError.
        """
