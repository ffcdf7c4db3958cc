import numpy as np
import pytest

from orchestrator.analysis import check, read_back
from orchestrator.domain.fixture import Classes, Fixture, Training
from orchestrator.domain.run import ReadBack
from orchestrator.domain.work import CellError, Placement
from orchestrator.tasks.training.check import update_tolerance
from tests.unit.samples import manifest

EXACT = {"logits": np.array([[3.0, 4.0], [0.0, 0.0]])}


def band(device, precision, fault_error=0.2, bf16=3e-2, fewest_values=1280):
    fixture = Fixture(
        **dict.fromkeys(("id", "weights", "dataset", "made_with"), ""),
        sha256={},
        rows=[],
        samples=[],
        errors={"fp32": 2e-6, "tf32": 7e-3, "bf16": bf16, "int8": 0.1},
        fault_error=fault_error,
        other_input_error=1,
        fewest_values=fewest_values,
    )
    return check.band(fixture, manifest(device=device, precision=precision).plan.heats[0].case)


def test_tolerances_follow_the_reference_at_each_precision():
    assert band("cpu", "fp32").tolerance == 1e-4
    assert band("cuda", "fp32").tolerance == pytest.approx((7e-3 * 3e-2) ** 0.5)
    assert band("cuda", "fp32", bf16=0.1).tolerance == pytest.approx(2.1e-2)
    assert band("cuda", "bf16").tolerance == pytest.approx(9e-2)


@pytest.mark.parametrize("changes", [{"bf16": 9e-3}, {"fewest_values": 3}, {"fewest_values": None}])
def test_tf32_keeps_its_room_where_bf16_cannot_be_told_from_it(changes):
    allowed = band("cuda", "fp32", **changes)
    assert (allowed.tolerance, allowed.admits_bf16) == (pytest.approx(2.1e-2), True)
    assert not band("cpu", "fp32", **changes).admits_bf16
    assert not band("cuda", "fp32").admits_bf16


@pytest.mark.parametrize(("bf16_error", "tolerance"), [(0.016, 0.004), (0.003, 0.02), (None, 0.02)])
def test_updates_are_held_under_bf16s_error_where_there_is_a_wide_gap(bf16_error, tolerance):
    errors = {"update_error": 0.001, "bf16_update_error": bf16_error}
    training = Training(tensors=9, checked=9, dropout=0, **errors)
    assert update_tolerance(training) == pytest.approx(tolerance)


def loss_band(reference_error):
    fixture = Fixture(
        **dict.fromkeys(("id", "weights", "dataset", "made_with"), ""),
        sha256={},
        rows=[],
        samples=[],
        errors={"bf16": reference_error},
        fault_error=1,
        other_input_error=1,
        training=Training(tensors=9, checked=1, dropout=0, update_error=0.1),
    )
    return check.band(fixture, manifest(task="training", precision="bf16").plan.heats[0].case)


@pytest.mark.parametrize(("error", "allowed"), [(0.001, 0.03), (0.02, 0.2), (0.2, 0.5), (0.6, 0.9)])
def test_the_tolerance_of_losses_stays_under_the_error_of_zeros(error, allowed):
    assert loss_band(error).tolerance == pytest.approx(allowed)


def test_training_is_unsupported_where_losses_of_zero_would_pass():
    with pytest.raises(CellError, match="losses of zero would pass") as caught:
        loss_band(0.7)
    assert caught.value.status == "unsupported"


def test_a_worker_must_have_used_the_gpu_that_it_was_given():
    case = manifest(device="cuda", precision="fp32").plan.heats[0].case
    seen = ReadBack(version="1", device="cuda", precision="fp32", threads=1, path="p")
    used = seen.model_copy(update={"gpu_uuid": "GPU-8f1c"})
    read_back.check_read_back(seen, case, 1, ["GPU-8f1c"])
    read_back.check_read_back(used, case, 1, ["GPU-8F1C"])
    read_back.check_read_back(used, case, 1, ["MIG-8f1c"])
    with pytest.raises(CellError, match="ran on GPU-8f1c, which is not the GPU") as caught:
        read_back.check_read_back(used, case, 1, ["GPU-77aa"])
    assert caught.value.status == "failed"


def test_a_tolerance_stays_under_a_fault_or_says_that_it_cannot():
    assert band("cpu", "bf16", fault_error=0.12).tolerance == pytest.approx(0.06)
    assert band("cpu", "bf16", fault_error=0.12).sharp
    assert not band("cpu", "bf16", fault_error=0.05).sharp


def test_no_tolerance_passes_outputs_of_zero():
    assert band("cpu", "bf16", bf16=0.6).tolerance < 1
    with pytest.raises(CellError, match="outputs of zero would pass") as caught:
        band("cpu", "bf16", bf16=0.7)
    assert caught.value.status == "unsupported"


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


def test_strict_fp32_allows_no_tf32_in_its_error_or_its_label():
    assert band("cuda", "fp32-strict").tolerance == 1e-4
    case = manifest(device="cuda", precision="fp32-strict").plan.heats[0].case
    seen = ReadBack(version="1", device="cuda", precision="fp32", threads=1, path="p")
    read_back.check_read_back(seen, case, 1)
    with pytest.raises(CellError, match="the framework used TF32"):
        read_back.check_read_back(seen.model_copy(update={"tf32": True}), case, 1)


def test_int8_is_held_between_its_simulation_and_fp32():
    allowed = band("cpu", "int8")
    assert allowed.tolerance == pytest.approx(0.3)
    with pytest.raises(CellError, match="a higher precision ran"):
        check.check_outputs({"a": EXACT, "b": {}}, 2e-6, allowed, "int8")


def test_a_precision_in_which_the_reference_overflows_is_unsupported():
    with pytest.raises(CellError, match="overflows in fp16") as caught:
        band("cuda", "fp16")
    assert caught.value.status == "unsupported"


def test_classes_are_held_against_the_reference_where_they_mean_something():
    reference = {"a": [1, 2, 3, 4, 5], "b": [6, 7, 8, 9, 0]}
    classes = Classes(output="y", rows=[0, 1, 2, 3, 5], reference=reference, labels=[1, 2, 0, 0, 0])
    top1 = {"a": np.array([1, 2, 3, 4, 99, 5]), "b": np.array([6, 7, 8, 0, 99, 1])}
    assert (check.agreement(top1, classes), check.accuracy(top1["a"], classes)) == (0.8, 0.4)
    check.check_agreement(0.8, classes)
    trained = classes.model_copy(update={"meaningful": True, "simulated_agreement": 0.7})
    check.check_agreement(0.9, trained)
    with pytest.raises(CellError, match=r"is 80% over 10 images.*do not bear int8") as caught:
        check.check_agreement(0.8, trained)
    assert caught.value.status == "wrong_output"


def test_an_instance_must_keep_to_its_processors():
    read_back.check_placement([2], Placement(cpus=[2, 3], nodes=[0]))
    with pytest.raises(CellError, match="may run on"):
        read_back.check_placement([0, 1, 2, 3], Placement(cpus=[2, 3], nodes=[0]))
