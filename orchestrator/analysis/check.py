"""The output check. docs/check.md gives the reasons.

A task whose check differs has a check.py in its folder, with a `CHECK` that overrides this one.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.comparators import relative_error
from orchestrator.analysis.comparators.base import Rules
from orchestrator.analysis.outputs import MismatchError, compare
from orchestrator.analysis.tolerances import ErrorBand, output_band
from orchestrator.domain.fixture import Classes, Fixture
from orchestrator.domain.registry import task_module, task_named
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case, CellError, Status
from orchestrator.released_names import moved_from

Tensors = Mapping[str, NDArray[Any]]

_LEAST_AGREEMENT = 0.9


def output_error(outputs: Tensors, reference: Tensors, rows: list[int], batch: int) -> float:
    """The largest relative L2 error among the outputs, each taken as a whole.

    It suits data that is only copied or decoded. `rows` are those that `reference` covers, and
    none stands for all.
    """
    errors = []
    for name, exact in reference.items():
        shape = (batch, *exact.shape[1:]) if rows else exact.shape
        if name not in outputs or outputs[name].shape != shape:
            raise CellError(Status.WRONG_OUTPUT, f"it gave no {name} of shape {list(shape)}")
        if not np.isfinite(outputs[name]).all():
            raise CellError(Status.WRONG_OUTPUT, f"its {name} holds NaN or infinity")
        errors.append(relative_error(outputs[name][rows] if rows else outputs[name], exact))
    return max(errors)


def _check_follows_input(outputs: Mapping[str, Tensors]) -> None:
    first, second = outputs["a"], outputs["b"]
    if first and all(np.array_equal(v, second.get(name, [])) for name, v in first.items()):
        raise CellError(Status.WRONG_OUTPUT, "it gave the same output for two different inputs")


def check_not_too_exact(error: float, allowed: ErrorBand, precision: str) -> None:
    if error < allowed.least:
        raise CellError(
            Status.FAILED,
            f"an output error of {error:.1e} is too small for {precision}: a higher precision ran",
        )


def check_outputs(
    outputs: Mapping[str, Tensors], error: float, allowed: ErrorBand, precision: str
) -> None:
    """Raises CellError if the outputs ignore the input, or if `error` is outside `allowed`.

    `outputs` has the outputs for inputs a and b, and `error` is the larger of their errors.
    """
    _check_follows_input(outputs)
    if error > allowed.tolerance:
        raise CellError(
            Status.WRONG_OUTPUT,
            f"its output error is {error:.1e}, and {precision} allows {allowed.tolerance:.1e}",
        )
    check_not_too_exact(error, allowed, precision)


def agreement(top1: Tensors, classes: Classes) -> float:
    """The share of checked rows whose predicted class is the reference's.

    `top1` has the predicted class of every row, for inputs a and b.
    """
    same = [top1[which][classes.rows] == exact for which, exact in classes.reference.items()]
    return float(np.mean(same))


def accuracy(top1: NDArray[Any], classes: Classes) -> float | None:
    return float(np.mean(top1[classes.rows] == classes.labels)) if classes.labels else None


def check_agreement(share: float, classes: Classes) -> None:
    """A gate for programs that want one. A run reports its quality instead, beside its speed."""
    if not classes.meaningful or share >= _LEAST_AGREEMENT:
        return
    simulated = classes.simulated_agreement or 0
    reason = (
        f"its top-1 agreement is {share:.0%} over {2 * len(classes.rows)} images, and int8 needs "
        f"{_LEAST_AGREEMENT:.0%}; a simulated 8-bit reference has {simulated:.0%}"
    )
    if simulated < _LEAST_AGREEMENT:
        reason += ", so these weights and images do not bear int8"
    raise CellError(Status.WRONG_OUTPUT, reason)


def _note_classes(run: Run, outputs: Mapping[str, Tensors], fixture: Fixture) -> None:
    """Notes a classifier's answers in `run`, and their agreement with the reference."""
    if not (classes := fixture.classes):
        return
    top1 = {which: tensors[classes.output].argmax(axis=1) for which, tensors in outputs.items()}
    share = agreement(top1, classes)
    run.top1 = top1["a"][: len(fixture.samples)].tolist() or None
    run.accuracy = accuracy(top1["a"], classes)
    run.top1_agreement = share if run.top1_agreement is None else min(share, run.top1_agreement)


class OutputCheck:
    """Compares a forward pass's outputs for two inputs with those of the reference."""

    # The fixture's inputs for which a worker writes outputs.
    inputs: ClassVar[tuple[str, ...]] = ("a", "b")

    def arithmetic(self, case: Case) -> str:
        """The arithmetic in which the reference is run again, to show what error to expect."""
        if case.precision == "fp32" and case.device_kind == "cuda":
            return "tf32"
        return "fp32" if case.precision == "fp32-strict" else case.precision

    def band(self, fixture: Fixture, case: Case) -> ErrorBand:
        """The range of errors that passes. Raises CellError if the case cannot be checked."""
        return output_band(fixture, case, self.arithmetic(case))

    def weakness(self, fixture: Fixture, case: Case) -> str:
        """The warning for a case whose band is not `sharp`."""
        return (
            f"with these weights and inputs, rounding to {case.precision} errs almost as much as "
            "a structural fault; confirm the path in fp32, or with other weights"
        )

    def expected_threads(self, case: Case, threads: int) -> tuple[str, int]:
        """The name in messages, and the expected value, of the `threads` that a worker reports."""
        return "thread count", threads

    def to_score(
        self,
        outputs: Mapping[str, Tensors],
        references: Mapping[str, Tensors],
        fixture: Fixture,
        case: Case,
    ) -> Tensors:
        """The tokens that the reference must score first. `verify` finds them in `references`."""
        return {}

    def evaluate(self, run: Run, given: Tensors, reference: Tensors, fixture: Fixture) -> None:
        """Notes in `run` how well the worker agrees with the fixture's reference `agreement`."""

    def verify_turns(self, run: Run, case: Case) -> None:
        """Raises CellError if the timings cannot be those of the case's work."""

    def verify(
        self,
        run: Run,
        outputs: Mapping[str, Tensors],
        references: Mapping[str, Tensors],
        fixture: Fixture,
        case: Case,
    ) -> None:
        """Notes the errors in `run`, and raises CellError if the outputs are wrong."""
        allowed = self.band(fixture, case)
        rules = Rules(case.precision, self.arithmetic(case), allowed.tolerance)
        try:
            error = compare(outputs, references, fixture, rules)
        except MismatchError as wrong:
            run.mismatch = wrong.mismatch
            run.output_error = wrong.error or run.output_error
            if wrong.error and wrong.mismatch.input == "b" and not fixture.branch:
                # A worker that ignores its input is better named as that.
                _check_follows_input(outputs)
            raise
        run.output_error = max(error, run.output_error or 0)
        _note_classes(run, outputs, fixture)
        if not fixture.ignores_input:
            _check_follows_input(outputs)
        check_not_too_exact(error, allowed, case.precision)


class WholeOutputCheck(OutputCheck):
    """Takes one error over each whole output, for data that is only copied or decoded."""

    def verify(
        self,
        run: Run,
        outputs: Mapping[str, Tensors],
        references: Mapping[str, Tensors],
        fixture: Fixture,
        case: Case,
    ) -> None:
        error = max(
            output_error(outputs[which], references[which], fixture.rows, case.batch)
            for which in self.inputs
        )
        run.output_error = max(error, run.output_error or 0)
        check_outputs(outputs, error, self.band(fixture, case), case.precision)


def check_for(case: Case) -> OutputCheck:
    """The task's own check, or else that of its `runs_as` task, or else the default check."""
    task = task_named(case.task)
    module = task_module(task.name, "check") or task_module(task.worker_task, "check")
    check: OutputCheck = module.CHECK if module else OutputCheck()
    return check


def arithmetic(case: Case) -> str:
    return check_for(case).arithmetic(case)


def band(fixture: Fixture, case: Case) -> ErrorBand:
    return check_for(case).band(fixture, case)


# Earlier names, which released programs may still import.
Band = ErrorBand
__getattr__ = moved_from(
    __name__,
    check_placement="analysis.read_back",
    check_read_back="analysis.read_back",
    update_tolerance="tasks.training.check",
)
