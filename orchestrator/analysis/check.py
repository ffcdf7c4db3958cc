"""The output check, and the check of what a worker read back. docs/method.md gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.domain.records import Fixture, ReadBack
from orchestrator.domain.work import Case, CellError, Status

Tensors = Mapping[str, NDArray[Any]]

# Room for other orders of summation, Winograd's included; a wrong epsilon is 50 times as much.
_FLOOR = 1e-4


@dataclass(frozen=True)
class Band:
    """The errors that an honest run at a precision can have."""

    tolerance: float
    # Below this, more precise arithmetic must have run.
    least: float
    # Whether a dropped block would stand well clear of the tolerance.
    sharp: bool


def band(fixture: Fixture, case: Case) -> Band:
    tf32 = case.precision == "fp32" and case.device_kind == "cuda"
    expected = fixture.errors["tf32" if tf32 else case.precision]
    under_fault = max(fixture.fault_error / 2, 1.5 * expected)
    tolerance = max(_FLOOR, min(3 * expected, under_fault))
    # Halfway, by factors, between this precision's error and fp32's.
    least = 0.0 if case.precision == "fp32" else (expected * fixture.errors["fp32"]) ** 0.5
    if least and case.device_kind == "cuda":
        # There fp32 means TF32, which errs by about a tenth as much as bf16 does.
        least = max(least, expected / 5)
    return Band(tolerance, least, sharp=tolerance <= fixture.fault_error / 2)


def _relative_error(outputs: Tensors, reference: Tensors, rows: list[int]) -> float:
    return max(
        float(np.linalg.norm(outputs[name][rows] - exact) / np.linalg.norm(exact))
        for name, exact in reference.items()
    )


def output_error(outputs: Tensors, reference: Tensors, rows: list[int], batch: int) -> float:
    """The worst relative L2 error among the model's outputs."""
    for name, exact in reference.items():
        shape = (batch, *exact.shape[1:])
        if name not in outputs or outputs[name].shape != shape:
            raise CellError(Status.WRONG_OUTPUT, f"it gave no {name} of shape {list(shape)}")
        if not np.isfinite(outputs[name]).all():
            raise CellError(Status.WRONG_OUTPUT, f"its {name} hold NaN or infinity")
    return _relative_error(outputs, reference, rows)


def check_outputs(
    outputs: Mapping[str, Tensors], error: float, allowed: Band, precision: str
) -> None:
    """`outputs` are those for inputs a and b, and `error` the worse of theirs."""
    if all(np.array_equal(values, outputs["b"].get(n, [])) for n, values in outputs["a"].items()):
        raise CellError(Status.WRONG_OUTPUT, "it gave the same output for two different inputs")
    if error > allowed.tolerance:
        raise CellError(
            Status.WRONG_OUTPUT,
            f"its output error is {error:.1e}, and {precision} allows {allowed.tolerance:.1e}",
        )
    if error < allowed.least:
        raise CellError(
            Status.FAILED,
            f"an output error of {error:.1e} is too small for {precision}: a higher precision ran",
        )


def check_read_back(seen: ReadBack, case: Case, threads: int) -> None:
    for what, asked, found in (
        ("device", case.device_kind, seen.device),
        ("precision", case.precision, seen.precision),
        ("thread count", threads, seen.threads),
    ):
        if asked != found:
            raise CellError(
                Status.FAILED, f"the {what} asked for is {asked}, but the framework used {found}"
            )
