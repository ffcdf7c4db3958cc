"""The reference and the inputs of ONNX files, held against the real ONNX Runtime by the check."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from checks.onnx_backend.verdicts import tried
from tests import onnx_models
from tests.helpers import interpreter
from tests.onnx_models import FLOAT, INT64, model, node

pytestmark = pytest.mark.frameworks

IMAGE = {"x": (FLOAT, ["batch", 4, 7, 6])}
ROWS = {"x": (FLOAT, ["batch", 12])}
BATCH = 40


@pytest.fixture
def run(local, tmp_path):
    """Gives the trial of each model, by its name."""

    def trials(**models):
        for name, made in models.items():
            onnx.save(made, tmp_path / f"{name}.onnx")
        files = [tmp_path / f"{name}.onnx" for name in models]
        python = interpreter(local, "onnxruntime")
        return {trial.name: trial for trial in tried(python, files, tmp_path / "trials", BATCH)}

    return trials


def failures(trials):
    return {name: trial.reason for name, trial in trials.items() if trial.status != "ok"}


def old_models():
    statistics = dict.fromkeys(("scale", "bias", "mean"), (4,)) | {"variance": np.float32([2] * 4)}
    scales = {"scales": np.float32([1, 1, 2, 2])}
    yield from ((name, 11, {}, {}) for name in ("Softmax", "LogSoftmax", "Hardmax"))
    yield from (("BatchNormalization", opset, statistics, {}) for opset in (7, 9, 13))
    yield "Resize", 10, scales, {"mode": "linear"}
    yield "Upsample", 9, scales, {"mode": "linear"}


def test_old_opsets_are_right_even_where_they_cannot_be_upgraded(run):
    models = {}
    for operator, opset, weights, attributes in old_models():
        first = node(operator, ["x", *weights], ["y"], **attributes)
        models[f"{operator}{opset}"] = model([first], IMAGE, ["y"], weights, opset=opset)
        # ONNX's version converter does not know this operator, which ONNX Runtime has.
        unknown = node("SimplifiedLayerNormalization", ["x", "gain"], ["z"])
        models[f"{operator}{opset}_unknown"] = model(
            [first, unknown], IMAGE, ["y", "z"], weights | {"gain": (6,)}, opset=opset
        )
    assert failures(run(**models)) == {}


def test_the_faster_operators_agree_with_onnx_runtime(run):
    window = {"kernel_shape": [3, 2], "strides": [2, 3]}
    forms = [
        ("Conv", {"w": (6, 2, 3, 2), "b": (6,)}, {"group": 2, "auto_pad": "SAME_LOWER", **window}),
        ("Conv", {"w": (4, 1, 2, 2)}, {"group": 4, "dilations": [2, 3], "pads": [0, 1, 2, 0]}),
        ("ConvTranspose", {"w": (4, 3, 3, 2)}, {"group": 2, "output_padding": [1, 2], **window}),
        ("ConvTranspose", {"w": (4, 1, 2, 2), "b": (1,)}, {"dilations": [2, 1], "pads": [1] * 4}),
        ("MaxPool", {}, {"ceil_mode": 1, "pads": [1, 0, 0, 1], **window}),
        ("AveragePool", {}, {"auto_pad": "SAME_UPPER", "kernel_shape": [3, 2]}),
        ("AveragePool", {}, {"count_include_pad": 1, "pads": [1] * 4, **window}),
        ("LayerNormalization", {"w": (7, 6)}, {"axis": 2}),
        ("Erf", {}, {}),
    ]
    trials = run(
        **{
            f"{name}{number}": model([node(name, ["x", *w], ["y"], **given)], IMAGE, ["y"], w)
            for number, (name, w, given) in enumerate(forms)
        }
    )
    assert failures(trials) == {}
    assert not any("but for" in trial.fixture.reference for trial in trials.values())


def columns():
    """The first column indexes a table of 3 rows, and the second, less 100, one of 150."""
    nodes = [
        node("Split", ["ids"], ["first", "second"], axis=1, num_outputs=2),
        node("Add", ["second", "shift"], ["shifted"]),
        node("Gather", ["small", "first"], ["p"]),
        node("Gather", ["large", "shifted"], ["q"]),
        node("Add", ["p", "q"], ["y"]),
    ]
    weights = {"small": (3, 8), "large": (150, 8), "shift": np.array(-100)}
    return model(nodes, {"ids": (INT64, ["batch", 2])}, ["y"], weights)


def masked_by_length():
    nodes = [
        node("Less", ["positions", "n"], ["kept"]),
        node("Where", ["kept", "x", "zero"], ["y"]),
    ]
    weights = {"positions": np.arange(12), "zero": np.float32([0])}
    return model(nodes, ROWS | {"n": (INT64, ["batch", 1])}, ["y"], weights)


def bags():
    """The sum of all the items before each bag."""
    nodes = [
        node("CumSum", ["x", "axis"], ["running"], exclusive=1),
        node("Gather", ["running", "offsets"], ["y"]),
    ]
    given = {"x": (FLOAT, [30]), "offsets": (INT64, [5])}
    return model(nodes, given, ["y"], {"axis": np.array(0)})


def test_inputs_are_valid_for_what_the_graph_does_with_them(run):
    logarithm = [node("Neg", ["x"], ["negated"]), node("Log", ["negated"], ["y"])]
    settings = [node("Reshape", ["x", "shape"], ["z"]), node("ReduceMax", ["z", "axes"], ["y"])]
    trials = run(
        columns=columns(),
        lengths=masked_by_length(),
        bags=bags(),
        root=model([node("Sqrt", ["x"], ["y"])], ROWS, ["y"]),
        logarithm=model(logarithm, ROWS, ["y"]),
        settings=model(settings, IMAGE | {"shape": (INT64, [2]), "axes": (INT64, [1])}, ["y"]),
    )
    assert failures(trials) == {}
    first, second = trials["columns"].inputs("a")["ids"].T
    assert set(first) == {0, 1, 2}
    assert 100 <= second.min() < 200 < second.max() < 250
    lengths = trials["lengths"].inputs("a")["n"]
    assert 1 <= lengths.min() < 4 < 9 < lengths.max() <= 12
    offsets = trials["bags"].inputs("a")["offsets"]
    assert offsets[0] == 0 < np.diff(offsets).min()
    assert trials["root"].inputs("a")["x"].min() > 0
    assert trials["root"].fixture.notes == []
    assert "it got negative floats" in trials["logarithm"].fixture.notes[0]


def test_listed_weights_stay_weights_and_nodes_may_be_out_of_order(run):
    nodes = [node("MatMul", ["x", "w"], ["z"]), node("ArgMax", ["z"], ["y"], axis=1)]
    made = model(nodes, ROWS | {"w": (FLOAT, [12, 5])}, ["y"], {"w": (12, 5)}, opset=8)
    made.ir_version = 3
    made.graph.node.reverse()
    trial = run(old=made)["old"]
    assert trial.status == "ok"
    shared = onnx.load(trial.folder / "shared/model.onnx")
    assert [value.name for value in shared.graph.input] == ["x"] == list(trial.inputs("a"))
    assert shared.opset_import[0].version == 8
    assert trial.outputs()["a"]["y"].dtype == np.int64


def test_a_model_that_cannot_be_checked_gets_the_true_reason(run):
    noise = node("RandomNormalLike", ["x"], ["noise"], "sampler", seed=1.0)
    dropout = [node("Dropout", ["x", "ratio", "training"], ["y"], "drop")]
    ratio = {"ratio": np.array(0.5, np.float32)}
    silenced = [noise, node("Mul", ["noise", "zero"], ["z"]), node("Add", ["x", "z"], ["y"])]
    reasons = failures(
        run(
            noisy=model([noise, node("Add", ["x", "noise"], ["y"])], ROWS, ["y"]),
            silenced=model(silenced, ROWS, ["y"], {"zero": np.float32([0])}),
            training=model(dropout, ROWS, ["y"], ratio | {"training": np.array(True)}),
            evaluating=model(dropout, ROWS, ["y"], ratio | {"training": np.array(False)}),
            zeros=model([node("Sub", ["x", "x"], ["y"])], ROWS, ["y"]),
        )
    )
    assert reasons.keys() == {"noisy", "training", "zeros"}
    assert "RandomNormalLike node sampler draws random numbers" in reasons["noisy"]
    assert "Dropout node drop is in training mode" in reasons["training"]
    assert "are all zero" in reasons["zeros"]
    assert "--inputs FILE.npz" in reasons["zeros"]


def test_lower_precision_files_pass_and_a_wrong_row_in_them_does_not(run, tmp_path):
    forms = ("fp16", "weights", "pairs", "operators", "dynamic")
    models = {form: onnx.load(onnx_models.dense(tmp_path / "dense.onnx", form)) for form in forms}
    halves = {"x": (TensorProto.BFLOAT16, ["batch", 12])}
    trials = run(**models, bf16=model([node("Transpose", ["x"], ["y"])], halves, ["y"]))
    assert failures(trials) == {}
    for trial in trials.values():
        outputs = trial.outputs()
        outputs["a"]["y"][7] *= -1
        assert trial.verdict(outputs)[0] == "wrong_output"
