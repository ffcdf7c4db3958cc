"""Comparators, which measure the error of one of a model's outputs against its reference.

A fixture names a comparator for each output that the default one does not suit.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Comparator(Protocol):
    def fault(self, output: NDArray[Any]) -> str | None:
        """What is wrong with a whole output, whatever the reference. It completes the sentence
        "Its logits ...", where `logits` is the output's name."""

    def error(self, output: NDArray[Any], reference: NDArray[Any]) -> float:
        """The error over the rows that have a reference. 0 is exact, and 1 is as bad as zeros."""


def relative_error(found: NDArray[Any], exact: NDArray[Any]) -> float:
    """The relative L2 error. The reference holds NaN wherever an output is not checked."""
    checked, norm = ~np.isnan(exact), np.linalg.norm
    return float(norm(found[checked] - exact[checked]) / (norm(exact[checked]) or 1))


class RealValues:
    """For scores, features and pixels, of which some places may be masked, as padding is."""

    def fault(self, output: NDArray[Any]) -> str | None:
        return None if np.isfinite(output).all() else "hold NaN or infinity"

    def error(self, output: NDArray[Any], reference: NDArray[Any]) -> float:
        return relative_error(output, reference)


DEFAULT_COMPARATOR = "real_values"
COMPARATORS: dict[str, Comparator] = {
    DEFAULT_COMPARATOR: RealValues(),
}
