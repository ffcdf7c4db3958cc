"""The comparators of integers and booleans, for which near is not right."""

from collections.abc import Mapping

import numpy as np

from orchestrator.analysis.comparators.base import Array, Pair, Rules, WrongOutputError

# Below fp32 at least this share of integers may differ, since a model whose only outputs are
# integers has no rounding error from which to take a tolerance.
_LEAST_SHARE = 0.02
# A row is wrong on its own if more than this many of its values differ, and more than this share.
_FEWEST_IN_A_ROW, _SHARE_OF_A_ROW = 4, 0.2


def _exact_reference(pair: Pair) -> Array:
    """A worker may hand integers back as fp32, which rounds the large ones."""
    return pair.reference.astype(np.float32) if pair.output.dtype == np.float32 else pair.reference


def _allowed_count(pair: Pair, checked: Array, rules: Rules) -> int:
    """How many values may differ. The commonest one, such as a mask's background, earns no room."""
    counts = np.unique(pair.reference[checked], return_counts=True)[1]
    telling = min(counts.sum(), 2 * (counts.sum() - counts.max(initial=0)))
    flipped = np.mean(pair.rounding != 0) if pair.rounding is not None and pair.rounding.size else 0
    share = max(rules.tolerance, 0 if rules.arithmetic == "fp32" else _LEAST_SHARE)
    expected = max(share * telling, min(3 * flipped, 0.5) * counts.sum())
    if rules.arithmetic == "fp32":
        return int(expected)
    return max(1, int(expected + 2 * expected**0.5))


def _spoilt_rows(pair: Pair, differs: Array) -> Array:
    """Marks the differences in rows that have far more of them than rounding explains."""
    width = differs[0].size
    rounded = 0.0
    if pair.rounding is not None and pair.rounding.size:
        rounded = (pair.rounding != 0).reshape(len(pair.rounding), -1).mean(axis=1).max()
    most = max(_FEWEST_IN_A_ROW, width * max(_SHARE_OF_A_ROW, 3 * rounded))
    is_spoilt = differs.reshape(len(differs), -1).sum(axis=1) > most
    return np.asarray(differs & is_spoilt.reshape(-1, *[1] * (differs.ndim - 1)))


class Integers:
    """For classes, counts and masks. A few may differ, where a value lay at a threshold."""

    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        for which, pair in pairs.items():
            checked = ~np.isnan(pair.reference)
            differs = checked & (pair.output != _exact_reference(pair))
            if differs.any() and differs.sum() <= _allowed_count(pair, checked, rules):
                differs = _spoilt_rows(pair, differs)
            if differs.any():
                what = f"differs in {int(differs.sum())} of {int(checked.sum())} values"
                raise WrongOutputError.at(differs, what, which)
        return 0


class Indices:
    """For the results of top-k, argmax and sorting. An index is right if its score ties with that
    of the reference's index, and no index is chosen twice."""

    def _wrong_places(self, pair: Pair, rules: Rules) -> Array:
        assert pair.scores is not None
        assert rules.index_axis is not None
        scores, axis = pair.scores.astype(np.float64), rules.index_axis
        shape = (*scores.shape[:axis], -1, *scores.shape[axis + 1 :])
        given = pair.output.reshape(shape)
        is_index = (given >= 0) & (given < scores.shape[axis]) & (given == np.round(given))
        chosen = np.where(is_index, given, 0).astype(np.int64)
        expected = pair.reference.reshape(shape).astype(np.int64)
        theirs, ours = (np.take_along_axis(scores, at, axis) for at in (chosen, expected))
        if rules.is_unordered:
            theirs, ours = np.sort(theirs, axis), np.sort(ours, axis)
        sizes = np.abs(scores)
        ordinary = sizes[(sizes > 0) & (sizes < 1e4)]
        typical = np.median(ordinary) if ordinary.size else 1
        # Each of the two scores may have moved by the margin.
        margin = 2 * rules.tie_margin if pair.scores.dtype.kind == "f" else 0
        ties = np.isclose(theirs, ours, margin, margin * typical, equal_nan=True)
        order = np.argsort(chosen, axis, kind="stable")
        repeats = np.diff(np.take_along_axis(chosen, order, axis), axis=axis, prepend=-1) == 0
        is_repeat = np.zeros(chosen.shape, bool)
        np.put_along_axis(is_repeat, order, repeats, axis)
        return np.asarray(~is_index | ~ties | is_repeat).reshape(pair.output.shape)

    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        for which, pair in pairs.items():
            if (wrong := self._wrong_places(pair, rules)).any():
                what = f"has {int(wrong.sum())} of {wrong.size} indices that no tie explains"
                raise WrongOutputError.at(wrong, what, which)
        return 0
