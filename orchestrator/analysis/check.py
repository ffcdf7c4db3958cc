"""The output check, and the check of what a worker read back. docs/method.md gives the reasons."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.domain.fixture import Classes, Fixture, Training
from orchestrator.domain.run import ReadBack
from orchestrator.domain.work import Case, CellError, Placement, Status

Tensors = Mapping[str, NDArray[Any]]

# Room for other orders of summation, Winograd's included; a wrong epsilon is 50 times as much.
_FLOOR = 1e-4
_LEAST_AGREEMENT = 0.9
# Two losses are too few to show what rounding can do to them.
_LOSS_FLOORS = {"fp32": 1e-3, "tf32": 1e-2, "fp16": 1e-2, "bf16": 3e-2}
# Decoders and resamplers differ by about a level in 255; another photo errs by tenths.
_DECODING = 0.03
# A bound between TF32's error and bf16's must be this many times clear of each. An emulated
# backward pass is less like a GPU's than a forward pass is, so training needs more.
_CLEARANCE = 1.25
_TRAINING_CLEARANCE = 2.0


@dataclass(frozen=True)
class ErrorBand:
    """The errors that an honest run at a precision can have."""

    tolerance: float
    # Below this, more precise arithmetic must have run.
    least: float
    # Whether a dropped block would stand well clear of the tolerance.
    sharp: bool
    # Whether a run in bf16 might pass a check that is meant to allow no less than TF32.
    admits_bf16: bool = False


def arithmetic(case: Case) -> str:
    """In which the reference is run again, to show what error to expect."""
    single = "tf32" if case.device_kind == "cuda" and case.task != "transfer" else "fp32"
    return {"fp32": single, "fp32-strict": "fp32"}.get(case.precision, case.precision)


def _bound_between(tf32_error: float, bf16_error: float | None, clearance: float) -> float | None:
    """Halfway between the two errors, by factors. None where they are too close to tell apart."""
    if bf16_error is None or bf16_error <= clearance**2 * tf32_error:
        return None
    return math.sqrt(tf32_error * bf16_error)


def _update_bound(training: Training) -> float | None:
    """Between the errors of the weight updates in TF32 and in bf16."""
    return _bound_between(training.update_error, training.bf16_update_error, _TRAINING_CLEARANCE)


def update_tolerance(training: Training) -> float:
    """An update that never happens errs by 1."""
    tolerance = max(0.02, min(3 * training.update_error, 0.5), 1.5 * training.update_error)
    return min(tolerance, _update_bound(training) or tolerance)


def _without_bf16(allowed: ErrorBand, fixture: Fixture, tf32_error: float) -> ErrorBand:
    """TF32 has three more bits than bf16, but truncation errs in one direction. Over many layers
    its error can reach half of bf16's, so a multiple of it would let bf16 pass."""
    # Two errors that are each taken over n values differ by chance by about 1 / sqrt(n).
    clearance = max(_CLEARANCE, 1 + 4 / math.sqrt(fixture.fewest_values or 1))
    in_bf16 = [fixture.errors[name] for name in ("bf32", "bf16") if name in fixture.errors]
    # Where bf16 operands err too little to be kept out, bf16 throughout may still be.
    bounds = filter(None, (_bound_between(tf32_error, error, clearance) for error in in_bf16))
    tolerance = max(_FLOOR, min([allowed.tolerance, *bounds]))
    return ErrorBand(
        tolerance,
        allowed.least,
        sharp=tolerance <= fixture.fault_error / 2,
        admits_bf16=min(in_bf16, default=0) < clearance * tolerance,
    )


def band(fixture: Fixture, case: Case) -> ErrorBand:
    gpu, precision = case.device_kind == "cuda", case.precision
    if (expected := fixture.errors.get(arithmetic(case))) is None:
        raise CellError(Status.UNSUPPORTED, f"the reference itself overflows in {precision}")
    if case.task in ("loader", "transfer"):
        return ErrorBand(_DECODING * (case.task == "loader"), 0, True)
    allows_tf32 = arithmetic(case) == "tf32"
    if training := fixture.training:
        sharp = update_tolerance(training) <= 0.5 and 2 * training.checked > training.tensors
        tolerance = max(_LOSS_FLOORS[arithmetic(case)], (3 if sharp else 10) * expected)
        return ErrorBand(tolerance, 0, sharp, allows_tf32 and _update_bound(training) is None)
    if allows_tf32:
        expected = max(expected, fixture.errors.get("tf32-rounded", 0))
    # Eight bits err about as much as a dropped block does, so only another input bounds them.
    fault = fixture.other_input_error if precision == "int8" else fixture.fault_error
    tolerance = max(_FLOOR, min(3 * expected, max(fault / 2, 1.5 * expected)))
    if tolerance >= 1:
        raise CellError(
            Status.UNSUPPORTED,
            f"in {precision} the reference itself errs by {expected:.1e}, so outputs of zero would "
            "pass the check; give other weights or inputs, or a higher precision",
        )
    # Halfway, by factors, between this precision's error and fp32's.
    least = 0.0 if precision.startswith("fp32") else (expected * fixture.errors["fp32"]) ** 0.5
    if precision == "bf16" and gpu:
        # There fp32 means TF32, which errs by about a tenth as much as bf16 does.
        least = max(least, expected / 5)
    allowed = ErrorBand(tolerance, least, sharp=tolerance <= fixture.fault_error / 2)
    return _without_bf16(allowed, fixture, expected) if allows_tf32 else allowed


def relative_error(found: NDArray[Any], exact: NDArray[Any]) -> float:
    """The reference holds NaN wherever an output is not checked."""
    checked, norm = ~np.isnan(exact), np.linalg.norm
    return float(norm(found[checked] - exact[checked]) / (norm(exact[checked]) or 1))


def output_error(outputs: Tensors, reference: Tensors, rows: list[int], batch: int) -> float:
    """The worst relative L2 error among the model's outputs."""
    for name, exact in reference.items():
        shape = (batch, *exact.shape[1:]) if rows else exact.shape
        if name not in outputs or outputs[name].shape != shape:
            raise CellError(Status.WRONG_OUTPUT, f"it gave no {name} of shape {list(shape)}")
        if not np.isfinite(outputs[name]).all():
            raise CellError(Status.WRONG_OUTPUT, f"its {name} hold NaN or infinity")
    return max(
        relative_error(outputs[name][rows] if rows else outputs[name], exact)
        for name, exact in reference.items()
    )


def check_outputs(
    outputs: Mapping[str, Tensors], error: float, allowed: ErrorBand, precision: str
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


def _bare_uuid(name: str) -> str:
    """NVML puts "GPU-" or "MIG-" before a UUID, and CUDA gives a worker the UUID alone."""
    return name.lower().removeprefix("gpu-").removeprefix("mig-")


def check_read_back(seen: ReadBack, case: Case, threads: int, gpus: Sequence[str] = ()) -> None:
    """`gpus` are the UUIDs of the GPUs that the worker was given."""
    precision = seen.precision
    if (case.precision, precision) == ("fp32-strict", "fp32"):
        precision = "TF32" if seen.tf32 else case.precision
    if seen.int8_share is not None and precision != "int8":
        precision += f" for all but {seen.int8_share:.0%} of the work"
    for what, asked, found in (
        ("device", case.device_kind, seen.device),
        ("precision", case.precision, precision),
        ("thread count", threads, seen.threads)
        if case.workers is None
        else ("number of workers", case.workers, seen.threads),
    ):
        if asked != found:
            raise CellError(
                Status.FAILED, f"the {what} asked for is {asked}, but the framework used {found}"
            )
    if gpus and seen.gpu_uuid and _bare_uuid(seen.gpu_uuid) not in map(_bare_uuid, gpus):
        raise CellError(
            Status.FAILED,
            f"the framework ran on {seen.gpu_uuid}, which is not the GPU asked for "
            f"({case.device}); check that nothing sets CUDA_VISIBLE_DEVICES for the worker",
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


# Earlier names, which released programs may still import.
Band = ErrorBand
