import numpy as np
import pytest

from orchestrator.analysis import check
from orchestrator.domain.records import Fixture
from orchestrator.domain.work import CellError
from tests.unit.samples import manifest

EXACT = {"logits": np.array([[3.0, 4.0], [0.0, 0.0]])}


def band(device, precision, fault_error=0.2):
    fixture = Fixture(
        **dict.fromkeys(("id", "weights", "dataset", "made_with"), ""),
        sha256={},
        rows=[],
        samples=[],
        errors={"fp32": 2e-6, "tf32": 7e-3, "bf16": 3e-2},
        fault_error=fault_error,
        other_input_error=1,
    )
    return check.band(fixture, manifest(device=device, precision=precision).plan.heats[0].case)


def test_tolerances_follow_the_reference_at_each_precision():
    assert band("cpu", "fp32").tolerance == 1e-4
    assert band("cuda", "fp32").tolerance == pytest.approx(2.1e-2)
    assert band("cuda", "bf16").tolerance == pytest.approx(9e-2)


def test_a_tolerance_stays_under_a_fault_or_says_that_it_cannot():
    assert band("cpu", "bf16", fault_error=0.12).tolerance == pytest.approx(0.06)
    assert band("cpu", "bf16", fault_error=0.12).sharp
    assert not band("cpu", "bf16", fault_error=0.05).sharp


def test_bf16_that_errs_as_little_as_tf32_does_is_suspect_on_a_gpu():
    assert band("cpu", "bf16").least < 2e-3 < band("cuda", "bf16").least
    assert band("cuda", "fp32").least == 0


def test_the_error_is_relative_and_over_the_reference_rows():
    outputs = {"logits": np.array([[3.0, 4.0], [99.0, 99.0], [0.0, 0.5]])}
    assert check.output_error(outputs, EXACT, [0, 2], batch=3) == pytest.approx(0.1)


@pytest.mark.parametrize(
    "outputs",
    [{}, {"logits": np.ones((2, 2))}, {"logits": np.array([[3, 4], [np.inf, 0], [0, 0]])}],
)
def test_outputs_that_are_missing_short_or_not_finite_are_wrong(outputs):
    with pytest.raises(CellError) as caught:
        check.output_error(outputs, EXACT, [0, 2], batch=3)
    assert caught.value.status == "wrong_output"
