"""The emulated arithmetics, ONNX's reference, and trimming."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from tests.onnx_models import FLOAT, model, node
from workloads.interchange.trim import trim
from workloads.reference.arithmetic import EMULATED, EXACT, EightBit, rounded
from workloads.reference.onnx_evaluation import Evaluation


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


@given(st.floats(-(2.0**90), 2.0**90, width=32))
def test_bf16_rounds_as_a_library_does(value):
    x = np.array([value], np.float32)
    assert rounded(x, "bf16") == x.astype(ml_dtypes.bfloat16).astype(np.float32)


def test_tf32_keeps_ten_bits_by_truncating_or_by_rounding():
    step, lowest = 2.0**-10, np.finfo(np.float32).min
    x = np.array([1 + 0.75 * step, -1 - 0.75 * step, 1 + 0.25 * step, lowest], np.float32)
    assert rounded(x, "tf32")[:3].tolist() == [1, -1, 1]
    assert rounded(x, "tf32-rounded")[:3].tolist() == [1 + step, -1 - step, 1]
    assert np.isfinite(rounded(x, "tf32-rounded")[3])


def test_a_mask_stays_finite_in_fp16_and_an_overflow_does_not():
    x = np.array([np.finfo(np.float32).min, 1e5], np.float32)
    assert rounded(x, "fp16").tolist() == [-65504, np.inf]


def test_eight_bits_keep_to_the_calibrated_range_and_to_each_channel():
    arithmetic, weights = EightBit(), noise(2, 5000) * np.array([[1], [1e-3]], np.float32)
    arithmetic.operands("site", np.array([0, 2.55], np.float32), weights, 0)
    arithmetic.calibrating = False
    x, y = arithmetic.operands("site", np.array([-1, 0.014, 9], np.float32), weights, 0)
    assert x == pytest.approx([0, 0.01, 2.55])
    assert all(128 < len(set(row)) <= 255 for row in y)


@given(*[st.integers(1, 4)] * 3, st.integers(0, 3), st.integers(0, 3))
def test_trimming_never_changes_a_convolution(side, kernel, stride, before, after):
    assume(side + before + after >= kernel > max(before, after))
    conv = node("Conv", ["x", "w"], ["y"], strides=[stride] * 2, pads=[before] * 2 + [after] * 2)
    shape = [2, 3, side, side]
    made = model([conv], {"x": (FLOAT, shape)}, ["y"], {"w": (4, 3, kernel, kernel)})
    evaluation, inputs = Evaluation(made), {"x": noise(*shape)}
    whole = evaluation.run(inputs, EXACT)["y"]
    saved, trimmed = trim(made, {"x": shape}), Evaluation(made)
    assert trimmed.run(inputs, EXACT)["y"] == pytest.approx(whole)
    assert trimmed.flop == evaluation.flop - saved


def test_a_kernel_on_one_pixel_is_trimmed_to_one_tap():
    conv = node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    made = model([conv], {"x": (FLOAT, [1, 3, 1, 1])}, ["y"], {"w": (4, 3, 3, 3)})
    assert trim(made, {"x": [1, 3, 1, 1]}) == 2 * 4 * 3 * 8
    assert made.graph.initializer[0].dims == [4, 3, 1, 1]


def test_node_by_node_gives_what_onnx_gives_for_the_whole():
    nodes = [
        node("Conv", ["x", "w"], ["c"], pads=[1] * 4),
        node("MaxPool", ["c"], ["p"], kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 0]),
        node("Flatten", ["p"], ["f"]),
        node("Gemm", ["f", "m"], ["y"], transB=1),
    ]
    made = model(nodes, {"x": (FLOAT, [2, 3, 6, 6])}, ["y"], {"w": (4, 3, 3, 3), "m": (5, 60)})
    inputs, evaluation = {"x": noise(2, 3, 6, 6)}, Evaluation(made)
    exact = evaluation.run(inputs, EXACT)["y"]
    assert exact.dtype == np.float64
    assert exact == pytest.approx(ReferenceEvaluator(made).run(None, inputs)[0], rel=1e-4)
    assert evaluation.flop == 2 * (2 * 4 * 36 * 27 + 2 * 5 * 60)
    errors = {
        name: np.linalg.norm(evaluation.run(inputs, each)["y"] - exact) / np.linalg.norm(exact)
        for name, each in EMULATED.items()
    }
    assert errors["fp32"] < 1e-6 < 1e-4 < errors["fp16"] < errors["bf16"] < 2e-2
