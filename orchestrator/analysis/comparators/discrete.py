"""The comparators of integers and booleans, for which near is not right."""

from collections.abc import Mapping

import numpy as np

from orchestrator.analysis.comparators.base import Array, Pair, Rules, WrongOutputError

# Below fp32 at least this share of integers may differ, since a model whose only outputs are
# integers has no rounding error from which to take a tolerance.
_LEAST_SHARE = 0.02


def _exact_reference(pair: Pair) -> Array:
    """A worker may hand integers back as fp32, which rounds the large ones."""
    return pair.reference.astype(np.float32) if pair.output.dtype == np.float32 else pair.reference


class Integers:
    """For classes, counts and masks. A few may differ, where a value lay at a threshold."""

    def compare(self, pairs: Mapping[str, Pair], rules: Rules) -> float:
        for which, pair in pairs.items():
            checked = ~np.isnan(pair.reference)
            differs = checked & (pair.output != _exact_reference(pair))
            # fp32's tolerance lets one value in ten thousand differ.
            share = max(rules.tolerance, 0 if rules.arithmetic == "fp32" else _LEAST_SHARE)
            if pair.rounding is not None and pair.rounding.size:
                share = max(share, min(0.5, 3 * float(np.mean(pair.rounding != 0))))
            expected = share * int(checked.sum())
            allowed = (
                int(expected) if rules.arithmetic == "fp32" else int(expected + 2 * expected**0.5)
            )
            if (count := int(differs.sum())) > allowed:
                what = f"differs in {count} of {int(checked.sum())} values"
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
        sizes = np.abs(scores)
        ordinary = sizes[(sizes > 0) & (sizes < 1e4)]
        typical = np.median(ordinary) if ordinary.size else 1
        # Each of the two scores may have moved by the margin.
        margin = 2 * rules.tie_margin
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
