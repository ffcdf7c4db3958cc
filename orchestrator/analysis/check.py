"""The output check, and the check of what a worker read back. docs/method.md gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.domain.records import Classes, Fixture, ReadBack
from orchestrator.domain.work import Case, CellError, Placement, Status

Tensors = Mapping[str, NDArray[Any]]

# Room for other orders of summation, Winograd's included; a wrong epsilon is 50 times as much.
_FLOOR = 1e-4
_LEAST_AGREEMENT = 0.9


@dataclass(frozen=True)
class Band:
    """The errors that an honest run at a precision can have."""

    tolerance: float
    # Below this, more precise arithmetic must have run.
    least: float
    # Whether a dropped block would stand well clear of the tolerance.
    sharp: bool


def band(fixture: Fixture, case: Case) -> Band:
    gpu, precision = case.device_kind == "cuda", case.precision
    arithmetic = {"fp32": "tf32" if gpu else "fp32", "fp32-strict": "fp32"}.get(
        precision, precision
    )
    if arithmetic not in fixture.errors:
        raise CellError(Status.UNSUPPORTED, f"the reference itself overflows in {precision}")
    expected = fixture.errors[arithmetic]
    # Eight bits err about as much as a dropped block does, so only another input bounds them.
    fault = fixture.other_input_error if precision == "int8" else fixture.fault_error
    tolerance = max(_FLOOR, min(3 * expected, max(fault / 2, 1.5 * expected)))
    # Halfway, by factors, between this precision's error and fp32's.
    least = 0.0 if precision.startswith("fp32") else (expected * fixture.errors["fp32"]) ** 0.5
    if precision == "bf16" and gpu:
        # There fp32 means TF32, which errs by about a tenth as much as bf16 does.
        least = max(least, expected / 5)
    return Band(tolerance, least, sharp=tolerance <= fixture.fault_error / 2)


def _relative_error(outputs: Tensors, reference: Tensors, rows: list[int]) -> float:
    norm = np.linalg.norm
    return max(
        float(norm((outputs[name][rows] if rows else outputs[name]) - exact) / (norm(exact) or 1))
        for name, exact in reference.items()
    )


def output_error(outputs: Tensors, reference: Tensors, rows: list[int], batch: int) -> float:
    """The worst relative L2 error among the model's outputs."""
    for name, exact in reference.items():
        shape = (batch, *exact.shape[1:]) if rows else exact.shape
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
    precision = seen.precision
    if (case.precision, precision) == ("fp32-strict", "fp32"):
        precision = "TF32" if seen.tf32 else case.precision
    if seen.int8_share is not None and precision != "int8":
        precision += f" for all but {seen.int8_share:.0%} of the work"
    for what, asked, found in (
        ("device", case.device_kind, seen.device),
        ("precision", case.precision, precision),
        ("thread count", threads, seen.threads),
    ):
        if asked != found:
            raise CellError(
                Status.FAILED, f"the {what} asked for is {asked}, but the framework used {found}"
            )


def check_placement(cpus: list[int] | None, placement: Placement | None) -> None:
    if placement and cpus is not None and not set(cpus) <= set(placement.cpus):
        raise CellError(
            Status.FAILED,
            f"it was pinned to processors {placement.cpus} but may run on {cpus}; a rootless "
            "engine needs the cpuset controller, or use --runtime local",
        )


def agreement(top1: Tensors, classes: Classes) -> float:
    """`top1` has every row's class, for inputs a and b."""
    same = [top1[which][classes.rows] == found for which, found in classes.reference.items()]
    return float(np.mean(same))


def accuracy(top1: NDArray[Any], classes: Classes) -> float | None:
    return float(np.mean(top1[classes.rows] == classes.labels)) if classes.labels else None


def check_agreement(share: float, classes: Classes) -> None:
    if classes.meaningful and share < _LEAST_AGREEMENT:
        simulated = classes.simulated_agreement or 0
        cause = ", so these weights and images do not bear int8" * (simulated < _LEAST_AGREEMENT)
        raise CellError(
            Status.WRONG_OUTPUT,
            f"its top-1 agreement is {share:.0%} over {2 * len(classes.rows)} images, "
            f"and int8 needs {_LEAST_AGREEMENT:.0%}; a simulated 8-bit reference has "
            f"{simulated:.0%}{cause}",
        )
