"""The comparators on made-up outputs. tests/system/test_odd_models.py has them on real models."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.analysis import comparators, outputs
from orchestrator.analysis.comparators.base import Rules
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import Run
from tests.unit.samples import manifest

FP32 = Rules("fp32", "fp32", 1e-4)
SHAPES = st.lists(st.integers(1, 12), min_size=1, max_size=4).map(tuple)


def fixture(**facts):
    names = dict.fromkeys(("id", "weights", "dataset", "made_with"), "")
    errors = {"errors": {"fp32": 1e-7}, "fault_error": 1, "other_input_error": 1}
    return Fixture(**names, **errors, sha256={}, rows=[], samples=[], **facts)


def compare(given, exact, rounding=None, rules=FP32, **facts):
    """Each argument has the output for input a, and then that for b."""
    references = {which: {"y": values} for which, values in zip("ab", exact, strict=True)}
    if rounding is not None:
        references |= {f"{w}-rounding": {"y": v} for w, v in zip("ab", rounding, strict=True)}
    named = {which: {"y": values} for which, values in zip("ab", given, strict=True)}
    return outputs.compare(named, references, fixture(**facts), rules)


@given(SHAPES, st.integers(0, 2**32), st.sampled_from([1e-6, 1e-2]), st.booleans())
def test_rounding_alone_is_never_called_wrong(shape, seed, noise, rectified):
    """The terms of each value are of size 1, so a small value errs as much as a large one."""
    random = np.random.default_rng(seed)
    exact = random.standard_normal((2, *shape, 16))
    ours, theirs = (exact + noise * random.standard_normal(exact.shape) for _ in range(2))
    if rectified:
        exact, ours, theirs = (np.maximum(values, 0) for values in (exact, ours, theirs))
    rules = FP32 if noise < 1e-4 else Rules("bf16", "bf16", 6 * noise)
    assert compare(theirs, exact, ours - exact, rules) < rules.tolerance


@given(SHAPES, st.integers(0, 2**32), st.floats(1e-4, 1))
def test_a_lost_channel_is_named_whatever_its_scale(shape, seed, scale):
    random = np.random.default_rng(seed)
    exact, channel = random.uniform(1, 2, (2, *shape, 16)) * 100, int(random.integers(16))
    exact[..., channel] *= scale / 100
    lost = exact.copy()
    lost[..., channel] = 0
    with pytest.raises(outputs.MismatchError) as caught:
        compare(lost, exact)
    assert {element.index[-1] for element in caught.value.mismatch.worst} == {channel}


def test_an_ill_conditioned_output_does_not_widen_the_tolerance_of_another():
    exact = np.random.default_rng(0).standard_normal((2, 4, 8))
    wide = Rules("fp32", "fp32", 0.03)
    assert compare(exact * 1.01, exact, exact / 100, wide) == pytest.approx(0.01)
    with pytest.raises(outputs.MismatchError, match=r"errs by 1.0e-02, and fp32 allows 1.0e-04"):
        compare(exact * 1.01, exact, exact / 1e7, wide)


def test_a_fixture_chooses_the_comparator_of_each_output(monkeypatch):
    class Lengths:
        def compare(self, pairs, rules):
            return len(pairs["a"].output)

    monkeypatch.setitem(comparators.COMPARATORS, "lengths", Lengths())
    assert compare(np.zeros((2, 3)), np.ones((2, 3)), comparators={"y": "lengths"}) == 3


def judged(model_format, factors):
    """The cells of engines whose outputs are the reference's, each times its own factor."""
    stored = manifest(frameworks="onnxruntime,openvino", device="cpu")
    stored.fixtures["f"] = fixture(format=model_format)
    exact, runs = np.random.default_rng(0).standard_normal((2, 4, 8)), []
    for cell, factor in zip(stored.plan.cells, factors, strict=True):
        stored.setups[cell.id].fixture, stored.setups[cell.id].tolerance = "f", 1e-4
        with pytest.raises(outputs.MismatchError) as caught:
            compare(exact * factor, exact)
        wrong = caught.value
        found = {"status": wrong.status, "reason": wrong.reason, "mismatch": wrong.mismatch}
        runs.append(Run(cell=cell.id, round=1, **found))
    return summarize(stored, runs).cells


def test_engines_that_agree_against_the_reference_of_an_onnx_file_are_not_blamed():
    cells = judged("onnx", [2, 2.000001])
    assert [cell.status for cell in cells] == ["unsupported"] * 2
    assert "it agrees with openvino, and no engine agrees with the reference" in cells[0].reason
    assert [cell.status for cell in judged("onnx", [2, 3])] == ["wrong_output"] * 2
    assert [cell.status for cell in judged("torch", [2, 2])] == ["wrong_output"] * 2
