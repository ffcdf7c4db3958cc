"""Matches detections, such as boxes with their scores and classes, that may come in any order."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from orchestrator.analysis.comparators.base import Array

# Matching takes cubic time, so a larger set is compared in its given order.
_MOST_MEMBERS = 5000
# Masks are too wide to match by, so only an output's first columns are used.
_MOST_COLUMNS = 16
# Two members differ in a column if they are this share of its largest value apart.
_FAR = 0.05


def _features(outputs: Mapping[str, Array], names: list[str]) -> Array:
    columns = [outputs[name].reshape(len(outputs[name]), -1)[:, :_MOST_COLUMNS] for name in names]
    return np.nan_to_num(np.hstack(columns).astype(np.float64), nan=0, posinf=0, neginf=0)


def in_reference_order(
    outputs: Mapping[str, Array], reference: Mapping[str, Array], names: list[str], slack: float
) -> dict[str, Array]:
    """The set's outputs, with each member moved to the place of the reference's nearest one.

    `slack` is the share of members that rounding may have added or removed at a threshold. Those
    are taken from the reference, so they pass. A set that cannot be matched is not returned.
    """
    if any(n not in outputs or outputs[n].shape[1:] != reference[n].shape[1:] for n in names):
        return {}
    counts, expected = {outputs[name].shape[:1] for name in names}, len(reference[names[0]])
    if len(counts) > 1 or counts == {()}:
        return {}
    (count,), spare = counts.pop(), math.ceil(slack * expected)
    if abs(count - expected) > spare or not 0 < min(count, expected) <= _MOST_MEMBERS:
        return {}
    theirs, ours = _features(outputs, names), _features(reference, names)
    scale = np.abs(ours).max(axis=0, initial=1e-30)
    distances = cdist(ours / scale, theirs / scale, "cityblock")
    places, members = linear_sum_assignment(distances)
    # A member that differs in many columns is another detection. One that differs in few is wrong.
    is_another = (np.abs(ours[places] - theirs[members]) / scale > _FAR).mean(axis=1) >= 0.4
    farthest = np.argsort(-distances[places, members])
    excused = farthest[is_another[farthest]][: max(0, spare - (expected - len(places)))]
    kept = np.setdiff1d(np.arange(len(places)), excused)
    ordered = {name: np.nan_to_num(reference[name]) for name in names}
    for name in names:
        ordered[name][places[kept]] = outputs[name][members[kept]]
    return ordered
