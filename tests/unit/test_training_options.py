"""What --task training makes of its flags and of a user's model, which takes no framework."""

import json

import numpy as np
import pytest

from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.domain.registry import task_named
from orchestrator.inputs import data_fitting, user_data
from orchestrator.plan import cells
from orchestrator.plan.support import unsupported
from orchestrator.tasks.training import losses
from tests.helpers import ROOT
from tests.unit.samples import CATALOG, host
from tests.unit.test_keras_files import INPUT, keras_file

FACTORY = f"{ROOT}/examples/models/tagger.py:make"


def planned(**flags):
    """Each cell's case, and why it cannot run."""
    asked = request.read({"task": "training", "device": "cpu", **flags})
    plan = cells.plan(asked.options, asked.contenders, 1, asked.catalog)
    return [(cell.case, unsupported(cell, asked.catalog, host())) for cell in plan.cells]


def keras_loss(name, module="keras.losses", **config):
    return {"module": module, "class_name": name, "config": config}


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("loss", "crossentropy", "cross-entropy"),
        ("loss", "mse,output", "unknown value"),
        ("loss", "", "is empty"),
        ("optimizer", "rmsprop", "adamw"),
        ("optimizer", ",", "is empty"),
        *(("learning_rate", v, "above 0") for v in ("0", "-1", "nan", "1e999", "101", "1,2", "x")),
    ],
)
def test_a_bad_value_is_refused_with_its_flag(name, value, words):
    with pytest.raises(UsageError, match=f"(?i)--{name.replace('_', '-')}.*{words}"):
        planned(model=FACTORY, **{"loss": "mse", name: value})


@pytest.mark.parametrize("flag", [{"loss": "mse"}, {"optimizer": "adam"}, {"learning_rate": "1"}])
def test_a_flag_of_training_is_refused_without_that_task(flag):
    with pytest.raises(UsageError, match=r"does nothing for --task inference.*--task training"):
        request.read({"model": FACTORY, **flag})


def test_the_loss_is_part_of_the_case_only_for_a_users_model():
    flags = {"frameworks": "pytorch", "loss": "MSE", "learning_rate": "3e-4"}
    (own, problem), (built_in, _) = planned(model=f"{FACTORY},resnet50", **flags)
    assert (own.work, problem) == ("tagger.py:make training, learning rate 0.0003, loss mse", None)
    assert built_in.value_of("loss") is None
    with pytest.raises(UsageError, match="resnet50 is built in, with its own loss"):
        planned(model="resnet50", loss="mse")


def test_a_missing_loss_is_refused_before_planning():
    with pytest.raises(
        UsageError, match=r"tagger\.py:make needs a loss; give --loss cross-entropy"
    ):
        request.read({"task": "training", "model": FACTORY})


@pytest.mark.parametrize(
    "other", [{"task": "inference,training"}, {"model": f"resnet50,{FACTORY}"}]
)
def test_beside_other_work_a_missing_loss_only_makes_its_cells_unsupported(other):
    (_, none), (case, problem) = planned(**{"model": FACTORY, "frameworks": "pytorch"} | other)
    assert (none, case.task) == (None, "training")
    assert "tagger.py:make needs a loss; give --loss" in problem


def test_without_frameworks_only_the_one_that_can_train_a_users_model_runs():
    assert request.read(
        {"task": "training", "model": FACTORY, "loss": "mse"}
    ).options.frameworks == ["pytorch"]


def test_a_users_model_trains_on_arrays(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((4, 8), np.int64))
    flags = {"task": "training", "model": FACTORY, "loss": "mse", "inputs": str(tmp_path / "x.npy")}
    asked = request.read(flags)
    data, own = user_data.find(flags["inputs"], 0), asked.catalog.model(FACTORY)
    data_fitting.check(asked.options, [own], data)
    with pytest.raises(UsageError, match="takes a folder of images"):
        data_fitting.check(asked.options, [own, CATALOG.models["resnet50"]], data)


def test_a_users_model_trains_only_in_its_own_framework():
    problems = [why for _, why in planned(model=FACTORY, loss="mse", frameworks="pt,tf,ort")]
    assert problems[0] is None
    assert problems[1].endswith("these do: pytorch")
    assert "does not run --task training" in problems[2]


@pytest.mark.parametrize("kind", ["onnx", "saved_model", "torch_export", "torchscript"])
def test_a_format_for_inference_is_refused_unless_there_is_other_work(kind):
    built_in = CATALOG.models["resnet50"]
    model = built_in.model_copy(update={"format": kind})
    with pytest.raises(
        UsageError, match=r"which Fairlap cannot train; give (a factory|the \.keras)"
    ):
        losses.check("mse", [model], only_trains=True)
    losses.check(None, [model], only_trains=False)
    losses.check(None, [model, built_in], only_trains=True)
    ((case, _),) = planned(frameworks="pytorch")
    problem = task_named("training").unsupported(CATALOG.frameworks["pytorch"], model, case)
    assert "cannot train" in problem


@pytest.mark.parametrize(
    ("compiled", "name"),
    [
        ("sparse_categorical_crossentropy", "cross-entropy"),
        (["MSE"], "mse"),
        (keras_loss("BinaryCrossentropy", from_logits=True, axis=-1), "binary-cross-entropy"),
        ({"module": "builtins", "class_name": "function", "config": "mean_squared_error"}, "mse"),
    ],
)
def test_the_compiled_loss_is_the_default_in_either_kind_of_file(tmp_path, compiled, name):
    settings = json.dumps({"loss": compiled, "optimizer_config": {}}).encode()
    (tmp_path / "a.h5").write_bytes(
        b'\x89HDF\0{"loss": ["an output", 0, 0]}\xff' + settings + b"\0"
    )
    keras_file(tmp_path / "a.keras", INPUT, compile_config={"loss": compiled})
    for file in tmp_path.iterdir():
        for given, expected in (({}, name), ({"loss": "output"}, "output")):
            ((case, problem),) = planned(model=str(file), frameworks="tf", **given)
            assert (case.value_of("loss"), problem) == (expected, None)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (None, "needs a loss; give --loss"),
        ({"loss": "huber"}, "compiled with the loss huber"),
        ({"loss": keras_loss("MeanSquaredError", "mine")}, "the loss MeanSquaredError"),
        ({"loss": keras_loss("CategoricalCrossentropy", label_smoothing=0.1)}, "smoothing=0.1"),
        ({"loss": keras_loss("MeanSquaredError", reduction="sum")}, "reduction='sum'"),
        ({"loss": {"a": "mse", "b": "bce"}}, "a loss for each output"),
        ({"loss": "mse", "loss_weights": [2]}, "loss_weights"),
    ],
)
def test_a_compiled_loss_that_would_be_changed_is_no_default(tmp_path, settings, words):
    file = keras_file(tmp_path / "a.keras", INPUT, compile_config=settings)
    with pytest.raises(UsageError, match=words):
        planned(model=str(file))
