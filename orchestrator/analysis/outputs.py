"""Holds all of a worker's outputs against a fixture's references, and describes a wrong one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.comparators import COMPARATORS, DEFAULT_COMPARATOR
from orchestrator.analysis.comparators.base import Pair, Rules, WrongOutputError
from orchestrator.domain.fixture import Element, Fixture, Mismatch
from orchestrator.domain.work import CellError, Status

Tensors = Mapping[str, NDArray[Any]]

_MOST_POSITIONS, _NAMED_POSITIONS, _WORST_ELEMENTS, _SAMPLED_VALUES = 32, 4, 8, 32


class MismatchError(CellError):
    def __init__(self, reason: str, mismatch: Mismatch, error: float | None = None) -> None:
        super().__init__(Status.WRONG_OUTPUT, reason)
        self.mismatch = mismatch
        self.error = error


def _text(value: Any) -> str:
    return f"{float(value):.9g}"


def _listed(noun: str, positions: list[int]) -> str:
    named = ", ".join(map(str, sorted(positions[:_NAMED_POSITIONS])))
    rest = len(positions) - _NAMED_POSITIONS
    if len(positions) == 1:
        return f"{noun} {named}"
    return f"{noun}s {named} and {rest} more" if rest > 0 else f"{noun}s {named}"


def _mismatch(name: str, which: str, fixture: Fixture, **details: Any) -> Mismatch:
    return Mismatch(
        output=name,
        label=fixture.output_labels.get(name, name),
        input=which,
        comparator=fixture.comparators.get(name, DEFAULT_COMPARATOR),
        **details,
    )


def _named(mismatch: Mismatch) -> str:
    return mismatch.label if mismatch.label.startswith("output") else f"output {mismatch.label}"


def _described(wrong: WrongOutputError, name: str, pair: Pair, fixture: Fixture) -> MismatchError:
    wrongness = np.nan_to_num(wrong.wrongness.astype(np.float64)).ravel()
    count = min(_WORST_ELEMENTS, wrongness.size)
    largest = np.argpartition(-wrongness, count - 1)[:count]
    worst = [
        Element(
            index=[int(position) for position in np.unravel_index(flat, pair.output.shape)],
            value=_text(pair.output.flat[flat]),
            expected=_text(pair.reference.flat[flat]),
        )
        for flat in sorted(largest, key=lambda flat: (-wrongness[flat], flat))
        if wrongness[flat] > 0
    ]
    spaced = np.linspace(0, pair.output.size - 1, _SAMPLED_VALUES).astype(int)
    mismatch = _mismatch(
        name,
        wrong.input,
        fixture,
        rows=wrong.rows[:_MOST_POSITIONS],
        channels=wrong.channels[:_MOST_POSITIONS],
        channel_axis=wrong.channel_axis,
        worst=worst,
        spaced_values=[_text(value) for value in pair.output.flat[np.unique(spaced)]],
    )
    parts = [_listed("row", wrong.rows)] if wrong.rows else []
    if wrong.channels:
        parts.append(f"{_listed('channel', wrong.channels)} of axis {wrong.channel_axis}")
    reason = f"its {_named(mismatch)} {wrong.what}"
    if parts:
        reason += f"; it is wrong in {', and in '.join(parts)}"
    if fixture.branch and wrong.input == "b":
        reason += (
            f". The model branches on its input's values ({fixture.branch}), and a trace or an "
            "export keeps only the branch that its example took"
        )
    return MismatchError(reason, mismatch, wrong.error)


def _with_sets_ordered(
    outputs: Tensors, reference: Tensors, fixture: Fixture, slack: float
) -> Tensors:
    ordered = dict(outputs)
    for names in fixture.sets:
        # SciPy's optimisers take half a second to import, and few models need them.
        from orchestrator.analysis.comparators.sets import in_reference_order

        ordered |= in_reference_order(outputs, reference, names, slack)
    return ordered


def _pair(
    name: str, which: str, outputs: Tensors, references: Mapping[str, Tensors], fixture: Fixture
) -> Pair:
    reference = references[which][name]
    if name not in outputs or outputs[name].shape != reference.shape:
        mismatch = _mismatch(name, which, fixture)
        reason = f"it gave no {_named(mismatch)} of shape {list(reference.shape)}"
        if name in outputs:
            reason += f", but one of {list(outputs[name].shape)}"
        raise MismatchError(reason, mismatch)
    if outputs[name].dtype.kind not in "fiub":
        mismatch = _mismatch(name, which, fixture)
        raise MismatchError(f"its {_named(mismatch)} holds no real numbers", mismatch)
    if name in fixture.unordered_axes and name not in fixture.index_axes:
        axis = fixture.unordered_axes[name]
        return Pair(np.sort(outputs[name], axis), np.sort(reference, axis))
    rounding = references.get(f"{which}-rounding", {}).get(name)
    return Pair(
        np.atleast_1d(outputs[name]),
        np.atleast_1d(reference),
        None if rounding is None else np.atleast_1d(rounding),
        fixture.exact_rows,
        references.get(f"{which}-scores", {}).get(name),
        fixture.large_above.get(name, {}).get(which),
    )


def compare(
    outputs: Mapping[str, Tensors],
    references: Mapping[str, Tensors],
    fixture: Fixture,
    rules: Rules,
) -> float:
    """The largest error among the outputs. Raises MismatchError for the first that is wrong.

    `outputs` is keyed by the input's name. `references` has those keys too, and beside a key such
    as `a` it may have `a-rounding` and `a-scores`.
    """
    slack = 0 if rules.arithmetic == "fp32" else min(0.25, max(0.05, 3 * rules.tolerance))
    given = {
        which: _with_sets_ordered(tensors, references[which], fixture, slack)
        for which, tensors in outputs.items()
    }
    errors = [0.0]
    for name in references["a"]:
        pairs = {which: _pair(name, which, given[which], references, fixture) for which in given}
        own_rules = replace(
            rules,
            index_axis=fixture.index_axes.get(name),
            tie_margin=fixture.tie_margin or 0,
            is_unordered=name in fixture.unordered_axes,
        )
        comparator = COMPARATORS[fixture.comparators.get(name, DEFAULT_COMPARATOR)]
        filled = {which: pair for which, pair in pairs.items() if pair.reference.size}
        try:
            errors.append(comparator.compare(filled, own_rules) if filled else 0)
        except WrongOutputError as wrong:
            raise _described(wrong, name, pairs[wrong.input], fixture) from None
    return max(errors)
