"""Finds the parts of a model's outputs that depend on how ties between scores are broken.

Frameworks may order equal scores as they like, and rounding decides between nearly equal ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.reference.arithmetic import MASKED, Arithmetic
from workloads.reference.observer import Observer, Selection

# By arithmetic, how far rounding may move a score, relative to its own size plus the typical one.
_MARGINS = {"fp32": 1e-5, "tf32": 5e-3, "fp16": 5e-3, "bf32": 3e-2, "bf16": 3e-2, "int8": 1e-1}
_SHAKES = 3


def margin(arithmetic: str) -> float:
    return _MARGINS[arithmetic]


class _Shaken(Arithmetic):
    """Moves all scores a little before they are ranked. The other `sign` moves them the other way,
    so that each tie of two is broken both ways."""

    def __init__(self, share: float, seed: int, sign: int) -> None:
        super().__init__()
        self._share, self._random = sign * share, np.random.default_rng(seed)

    def select(
        self, scores: Array, axis: int, choose: Callable[[Array], Array], ordered: bool = True
    ) -> Array:
        finite = np.nan_to_num(scores.astype(np.float64), posinf=MASKED, neginf=-MASKED)
        sizes = np.abs(finite)
        ordinary = sizes[(sizes > 0) & (sizes < 1e4)]
        typical = np.median(ordinary) if ordinary.size else 1
        steps = self._random.choice([-1, 1], scores.shape) * self._random.uniform(
            0.5, 1, sizes.shape
        )
        if scores.dtype.kind == "f":
            shaken = finite + self._share * steps * (sizes + typical)
            indices = choose(np.clip(shaken, -3e38, 3e38).astype(scores.dtype))
        else:
            # Integers are not rounded, so only equal ones tie.
            indices = choose(finite + np.sign(self._share) * steps / 4)
        return indices if ordered else self._random.permuted(indices, axis=axis)


@dataclass(frozen=True)
class Ties:
    # The outputs that are a selection's indices themselves. They are judged by their scores.
    indices: dict[str, Selection]
    # For the other outputs, a mask of the places that a tie decides.
    undecided: dict[str, Array]
    # By output that is an unordered selection's values or indices, the axis that has no order.
    unordered: dict[str, int]
    margin: float

    def decide_most_of(self, name: str) -> bool:
        if name not in self.indices:
            return name in self.undecided and bool(self.undecided[name].mean() > 0.5)
        scores, axis = self.indices[name].scores.astype(np.float64), self.indices[name].axis
        with np.errstate(invalid="ignore"):
            spread = np.ptp(scores, axis) / np.abs(scores).max(axis)
        return bool(np.mean(spread < 8 * self.margin) > 0.5)


def _selection_of(output: Array, selections: list[Selection]) -> Selection | None:
    for selection in reversed(selections) if output.dtype.kind in "iu" else ():
        chosen = selection.indices
        if output.size and np.array_equal(output.squeeze(), chosen.squeeze()):
            return selection
    return None


def _unordered_axis(output: Array, selections: list[Selection]) -> int | None:
    for selection in (selection for selection in selections if not selection.ordered):
        values = np.take_along_axis(selection.scores, selection.indices, selection.axis)
        if np.array_equal(output, selection.indices) or np.array_equal(output, values):
            return selection.axis
    return None


def find(forward: Callable[[Arithmetic], Tensors], arithmetic: str) -> Ties:
    """`forward` computes the outputs of one whole batch."""
    outputs, share = forward(observer := Observer()), margin(arithmetic)
    undecided = {name: np.zeros(values.shape, bool) for name, values in outputs.items()}
    for seed in range(_SHAKES):
        before = sum(int(mask.sum()) for mask in undecided.values())
        for sign in (1, -1):
            for name, shaken in forward(_Shaken(share, seed, sign)).items():
                if shaken.shape == outputs[name].shape:
                    # Scores that only change places within a tie stay checked.
                    allowed = 2 * share if shaken.dtype.kind == "f" else 0
                    undecided[name] |= ~np.isclose(shaken, outputs[name], allowed, 0, True)
        if before == sum(int(mask.sum()) for mask in undecided.values()) == 0:
            break
    found = {name: _selection_of(values, observer.selections) for name, values in outputs.items()}
    indices = {name: selection for name, selection in found.items() if selection}
    axes = {name: _unordered_axis(values, observer.selections) for name, values in outputs.items()}
    unordered = {name: axis for name, axis in axes.items() if axis is not None}
    others = {name: mask for name, mask in undecided.items() if name not in indices | unordered}
    return Ties(indices, others, unordered, share)
