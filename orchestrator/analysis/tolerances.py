"""How large an error the output check allows. docs/method.md gives the reasons."""

import math
from dataclasses import dataclass

from orchestrator.domain.fixture import Fixture
from orchestrator.domain.work import Case, CellError, Status

# Room for other orders of summation, Winograd's included. A wrong epsilon errs 50 times as much.
_FLOOR = 1e-4
# A bound between TF32's error and bf16's must be this many times clear of each.
_CLEARANCE = 1.25


@dataclass(frozen=True)
class ErrorBand:
    """The errors that an honest run at a precision can have."""

    tolerance: float
    # Below this, more precise arithmetic must have run.
    least: float
    # Whether a dropped block of layers would stand well clear of the tolerance.
    sharp: bool
    # Whether a run in bf16 might pass a check that is meant to allow no less than TF32.
    admits_bf16: bool = False


def expected_error(fixture: Fixture, case: Case, arithmetic: str) -> float:
    """The error of the reference itself, when it is run again in this arithmetic."""
    if arithmetic not in fixture.errors:
        raise CellError(Status.UNSUPPORTED, f"the reference itself overflows in {case.precision}")
    return fixture.errors[arithmetic]


def refuse_if_zeros_pass(tolerance: float, expected: float, case: Case, what: str) -> None:
    """A relative error of 1 is that of all zeros, so such a tolerance would check nothing."""
    if tolerance >= 1:
        raise CellError(
            Status.UNSUPPORTED,
            f"in {case.precision} the reference itself errs by {expected:.1e}, so {what} of zero "
            "would pass the check; give other weights or inputs, or a higher precision",
        )


def bound_between(tf32_error: float, bf16_error: float | None, clearance: float) -> float | None:
    """Halfway between the two errors, by factors. None where they are too close to tell apart."""
    if bf16_error is None or bf16_error <= clearance**2 * tf32_error:
        return None
    return math.sqrt(tf32_error * bf16_error)


def _without_bf16(allowed: ErrorBand, fixture: Fixture, tf32_error: float) -> ErrorBand:
    """TF32 has three more bits than bf16, but truncation errs in one direction. Over many layers
    its error can reach half of bf16's, so a multiple of it would let bf16 pass."""
    # Two errors that are each taken over n values differ by chance by about 1 / sqrt(n).
    clearance = max(_CLEARANCE, 1 + 4 / math.sqrt(fixture.fewest_values or 1))
    in_bf16 = [fixture.errors[name] for name in ("bf32", "bf16") if name in fixture.errors]
    # Where bf16 operands err too little to be kept out, bf16 throughout may still be.
    bounds = filter(None, (bound_between(tf32_error, error, clearance) for error in in_bf16))
    tolerance = max(_FLOOR, min([allowed.tolerance, *bounds]))
    return ErrorBand(
        tolerance,
        allowed.least,
        sharp=tolerance <= fixture.fault_error / 2,
        admits_bf16=min(in_bf16, default=0) < clearance * tolerance,
    )


def output_band(fixture: Fixture, case: Case, arithmetic: str) -> ErrorBand:
    """For the outputs of a forward pass."""
    precision, expected = case.precision, expected_error(fixture, case, arithmetic)
    allows_tf32 = arithmetic == "tf32"
    if allows_tf32:
        expected = max(expected, fixture.errors.get("tf32-rounded", 0))
    # Eight bits err about as much as a dropped block does, so only another input bounds them.
    fault = fixture.other_input_error if precision == "int8" else fixture.fault_error
    tolerance = max(_FLOOR, min(3 * expected, max(fault / 2, 1.5 * expected)))
    refuse_if_zeros_pass(tolerance, expected, case, "outputs")
    # Halfway, by factors, between this precision's error and fp32's.
    least = 0.0 if precision.startswith("fp32") else (expected * fixture.errors["fp32"]) ** 0.5
    if precision == "bf16" and case.device_kind == "cuda":
        # There fp32 means TF32, which errs by about a tenth as much as bf16 does.
        least = max(least, expected / 5)
    allowed = ErrorBand(tolerance, least, sharp=tolerance <= fixture.fault_error / 2)
    return _without_bf16(allowed, fixture, expected) if allows_tf32 else allowed
