"""Finds two input batches on which a model's outputs can be checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from workloads.harness.tensors import Tensors, thinned
from workloads.reference import magnitudes, rows
from workloads.reference.observer import Observer
from workloads.reference.subject import RefusalError, Request, Subject

# Outputs that differ by less than this are too alike for a check to tell them apart.
_LEAST_DIFFERENCE = 1e-3
# Two passes over one input may differ by this much, since threads sum in any order.
_REPEATABLE = 1e-5
# A row may differ by this much between two batch sizes, which use other kernels.
_SAME_ROWS = 2e-5
_ADVICE = "Give inputs that the model is made for, with --inputs FILE.npz"


@dataclass(frozen=True)
class Trial:
    """Inputs a and b, with the fp32 outputs of the rows that get a reference in float64."""

    inputs: dict[str, Tensors]
    rows: rows.Rows
    outputs: dict[str, Tensors]
    observer: Observer
    # The fp32 outputs of all distinct rows, if the user's model has others than those.
    all_outputs: dict[str, Tensors] = field(default_factory=dict)

    @property
    def values(self) -> list[np.ndarray]:
        both = (self.all_outputs or self.outputs).values()
        return [values for outputs in both for values in outputs.values()]

    @property
    def has_nan(self) -> bool:
        return any(np.isnan(values).any() for values in self.values)

    @property
    def ignores_input(self) -> bool:
        first, second = self.outputs["a"], self.outputs["b"]
        if not magnitudes.error(second, first) < _LEAST_DIFFERENCE:
            return False
        # One small channel may follow the input while large constant ones hide that.
        return all(
            np.isclose(second[name], values, 10 * _LEAST_DIFFERENCE, 1e-6, True).all()
            for name, values in first.items()
        )

    @property
    def problem(self) -> str | None:
        """What makes the outputs useless for a check. It completes "its outputs ..."."""
        count = sum(values.size for values in self.values)
        if not count:
            return "are empty"
        if 2 * sum(int(np.isnan(values).sum()) for values in self.values) >= count:
            return "are mostly NaN"
        if not any(np.isfinite(values).any() for values in self.values):
            return "are all infinite"
        if not any(values.any() for values in self.values):
            return "are all zero"
        return "stay the same" if self.ignores_input else None


def _agree(some: Tensors, whole: Tensors, plan: rows.Rows) -> bool:
    """Whether the rows that ran alone gave what they give within the whole batch."""
    if any(values.shape[:1] != (plan.distinct,) for values in whole.values()):
        return False
    return magnitudes.error(some, rows.select(whole, plan.exact)) < _SAME_ROWS


def _trial(request: Request, subject: Subject) -> Trial:
    drawn = {which: subject.inputs(which, 1)[0] for which in "ab"}
    observer = Observer()

    def forward(inputs: dict[str, Tensors], chosen: Sequence[int]) -> dict[str, Tensors]:
        return {
            which: thinned(subject.forward(rows.select(batch, chosen), observer), request.thinning)
            for which, batch in inputs.items()
        }

    plan = rows.plan(request, subject, drawn["a"])
    inputs = {which: plan.with_repeats(batch) for which, batch in drawn.items()}
    outputs = forward(inputs, plan.exact)
    if not (request.format and plan.exact):
        return Trial(inputs, plan, outputs, observer)
    all_outputs = forward(inputs, range(plan.distinct))
    if all(_agree(outputs[which], all_outputs[which], plan) for which in "ab"):
        return Trial(inputs, plan, outputs, observer, all_outputs)
    return Trial(drawn, rows.Rows(request.batch, [], request.batch), forward(drawn, []), observer)


def _check_repeatable(request: Request, subject: Subject, trial: Trial) -> None:
    again = subject.forward(rows.select(trial.inputs["a"], trial.rows.exact), Observer())
    difference = magnitudes.error(thinned(again, request.thinning), trial.outputs["a"])
    if difference > _REPEATABLE:
        raise RefusalError(
            f"it is random or keeps a state: two passes over one input differ by {difference:.1e}, "
            "so no output can be checked. Save it for inference, without dropout or random numbers"
        )


def _refusal(request: Request, problem: str) -> RefusalError:
    if request.format is None:
        return RefusalError(
            f"its outputs {problem} for two different inputs, so no check could tell a worker that "
            "ignores its input. Give other weights, or more varied inputs"
        )
    if request.data:
        return RefusalError(
            f"its outputs {problem} on these inputs. Check --inputs and its weights"
        )
    return RefusalError(
        f"its outputs {problem} on every kind of input that Fairlap tried, so no check could tell "
        f"a worker that computes nothing. {_ADVICE}"
    )


def find(request: Request, subject: Subject) -> Trial:
    """Tries the subject's ways of drawing inputs in turn. The user's own data is used as it is."""
    first_refusal, with_some_nan = None, None
    while True:
        try:
            trial = _trial(request, subject)
            problem = trial.problem
            is_constant = problem in ("are all zero", "stay the same")
            if request.data and is_constant:
                problem = None
            if problem:
                raise _refusal(request, problem)
            if not trial.has_nan:
                break
            with_some_nan = with_some_nan or trial
        except RefusalError as refusal:
            first_refusal = first_refusal or refusal
        if request.data or not subject.try_other_inputs():
            if not with_some_nan:
                raise first_refusal or AssertionError
            trial = with_some_nan
            break
    if request.format:
        _check_repeatable(request, subject, trial)
    return trial
