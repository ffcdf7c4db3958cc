"""The check of a training worker's first steps. docs/training.md gives the reasons."""

import numpy as np

from orchestrator.analysis.check import (
    Tensors,
    band,
    output_error,
    relative_error,
    update_tolerance,
)
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case, CellError, Status

# The reference's own rounding leaves each checked tensor's update within 15% of its size.
_SIZE_WITHIN = 3


def _wrong(reason: str) -> CellError:
    return CellError(Status.WRONG_OUTPUT, reason)


def check(run: Run, found: Tensors, reference: Tensors, fixture: Fixture, case: Case) -> None:
    """Notes the errors in `run`. An update is its norm, then some of its values."""
    assert fixture.training
    assert run.read_back
    output_error(found, {**reference, "timed": np.zeros(2)}, [], case.batch)
    errors = {name: relative_error(found[name], exact) for name, exact in reference.items()}
    of_losses = errors.pop("losses")
    of_updates = float(np.sqrt(np.mean(np.square(list(errors.values()))))) if errors else 0
    run.output_error = max(of_losses, run.output_error or 0)
    run.update_error = max(of_updates, run.update_error or 0)
    sizes = {name: found[name][0] / reference[name][0] for name in errors}
    if odd := [n for n, size in sizes.items() if not 1 / _SIZE_WITHIN < size < _SIZE_WITHIN]:
        more = f", as are {len(odd) - 1} more of {len(sizes)}" if odd[1:] else ""
        raise _wrong(
            f"its update of {odd[0]} is {sizes[odd[0]]:.2g} times the reference's{more}: "
            "a layer is frozen, or a step is missing"
        )
    for what, error, allowed in (
        ("losses", of_losses, band(fixture, case).tolerance),
        ("weight updates", of_updates, update_tolerance(fixture.training)),
    ):
        if error > allowed:
            raise _wrong(
                f"its {what} err by {error:.1e}, and {case.precision} allows {allowed:.1e}"
            )
    if not found["timed"][1]:
        raise _wrong("its timed steps changed no weight")
    if (rate := run.read_back.dropout or 0) != fixture.training.dropout:
        reason = (
            f"the dropout asked for is {fixture.training.dropout}, but the framework used {rate}"
        )
        raise CellError(Status.FAILED, reason)
