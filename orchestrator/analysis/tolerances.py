"""How large an error the output check allows. docs/check.md gives the reasons."""

import math
from dataclasses import dataclass

from orchestrator.domain.fixture import Fixture
from orchestrator.domain.work import Case, CellError, Status

# The smallest tolerance. It leaves room for other orders of summation, including Winograd
# convolutions. A wrong epsilon in a norm causes an error 50 times as large.
LEAST_TOLERANCE = 1e-4
# A tolerance between TF32's error and bf16's must be at least this factor away from each.
_CLEARANCE = 1.25
# Only an ill-conditioned model needs a wider tolerance than this in fp32, and it gets a warning.
_WIDEST_SHARP_IN_FP32 = 1e-2


@dataclass(frozen=True)
class ErrorBand:
    """The range of errors that a correct run in a given precision can have."""

    tolerance: float
    # An error below this shows that a higher precision ran than was requested.
    least: float
    # Whether the check would clearly catch a structural fault, such as a dropped block of layers.
    sharp: bool
    # Whether a run in bf16 might pass a check that should allow nothing coarser than TF32.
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
    """The geometric mean of the two errors, or None if they are too close to tell apart."""
    if bf16_error is None or bf16_error <= clearance**2 * tf32_error:
        return None
    return math.sqrt(tf32_error * bf16_error)


def _without_bf16(allowed: ErrorBand, fixture: Fixture, tf32_error: float) -> ErrorBand:
    """Tightens the tolerance of fp32 on a GPU, so that TF32 passes and bf16 fails.

    TF32 has three more bits than bf16, but truncation is biased in one direction. Over many layers
    its error can reach half of bf16's, so the usual multiple of it would let bf16 pass.
    """
    # Two errors that are each taken over n values differ by chance by about 1 / sqrt(n).
    clearance = max(_CLEARANCE, 1 + 4 / math.sqrt(fixture.fewest_values or 1))
    in_bf16 = [fixture.errors[name] for name in ("bf32", "bf16") if name in fixture.errors]
    # "bf32" is bf16 for the operands only. If its error is too small to reject, the larger error of
    # bf16 throughout may still be rejected.
    bounds = filter(None, (bound_between(tf32_error, error, clearance) for error in in_bf16))
    tolerance = max(LEAST_TOLERANCE, min([allowed.tolerance, *bounds]))
    return ErrorBand(
        tolerance,
        allowed.least,
        sharp=tolerance <= fixture.fault_error / 2,
        admits_bf16=min(in_bf16, default=0) < clearance * tolerance,
    )


def output_band(fixture: Fixture, case: Case, arithmetic: str) -> ErrorBand:
    """The range of errors that is allowed in the outputs of a forward pass."""
    precision, expected = case.precision, expected_error(fixture, case, arithmetic)
    allows_tf32 = arithmetic == "tf32"
    if allows_tf32:
        expected = max(expected, fixture.errors.get("tf32-rounded", 0))
    # The error of int8 is about that of a dropped block, so its tolerance is capped by the
    # difference between the outputs for two inputs instead.
    fault = fixture.other_input_error if precision in ("int8", "int4") else fixture.fault_error
    tolerance = max(LEAST_TOLERANCE, min(3 * expected, max(fault / 2, 1.5 * expected)))
    if precision == "int8" and fixture.quality and fixture.quality.outputs:
        # A static recipe clips the values that its calibration did not see, which can cost ten
        # times the simulated error. That is low quality, which is measured, and not a fault.
        tolerance = max(tolerance, min(fault, 1) / 2)
    refuse_if_zeros_pass(tolerance, expected, case, "outputs")
    # The lower bound is the geometric mean of this precision's error and fp32's.
    least = 0.0 if precision.startswith("fp32") else (expected * fixture.errors["fp32"]) ** 0.5
    if precision == "bf16" and case.device_kind == "cuda":
        # On a GPU, fp32 means TF32, whose error is about a tenth of bf16's.
        least = max(least, expected / 5)
    if fixture.computes_in:
        # The reference has the file's own rounded weights, so a right engine may barely err.
        least = 0
    is_blunt = arithmetic == "fp32" and tolerance > _WIDEST_SHARP_IN_FP32
    allowed = ErrorBand(tolerance, least, tolerance <= fixture.fault_error / 2 and not is_blunt)
    return _without_bf16(allowed, fixture, expected) if allows_tf32 else allowed
