"""Training a user's own model, in the real frameworks."""

import numpy as np
import pytest

from tests.helpers import ROOT, SHORTEST, cli_for_a_module, interpreter, replace_in, tree
from tests.trained_fixtures import Trained, train

pytestmark = pytest.mark.frameworks
BINARY, TUNED = "binary-cross-entropy", {"fused": True, "channels_last": True}
# With this seed, bf16 changes the sign of a sampled gradient, and its emulation does not.
SEED = 15
MODULES = {
    "plain": Trained("plain"),
    "regression": Trained("plain", "mse", "lamb"),
    "images": Trained("images", optimizer="adamw", batch=16, settings=TUNED),
    "images-bf16": Trained("images", batch=16, precision="bf16"),
    "language-bf16": Trained("language", optimizer="adam", batch=8, precision="bf16", seed=SEED),
    "language": Trained("language", optimizer="adam"),
    "softmax": Trained("softmax"),
    "one-logit": Trained("one_logit", BINARY),
    "sigmoid": Trained("sigmoid", BINARY),
    "pixels": Trained("pixels"),
    "own-mean": Trained("own_mean", "output", batch=16),
    "own-sum": Trained("own_sum", "output", batch=16),
    "own-fp16": Trained("own_mean", "output", precision="fp16"),
    "large-fp16": Trained("large_loss", "output", precision="fp16"),
    "video": Trained("video", settings=TUNED),
    "contrastive": Trained("contrastive", "output", batch=16),
    "graph": Trained("graph", batch=9),
    "sparse": Trained("sparse", optimizer="sgd", settings=TUNED),
    "sparse-adam": Trained("sparse", optimizer="adam"),
    "fp32-only": Trained("fp32_only", optimizer="adam", batch=16),
    "recurrent": Trained("recurrent"),
    "stateful": Trained("stateful"),
    "slope": Trained("slope", "output"),
    "gpt": Trained("hub:gpt", "output", "adamw"),
    "classifier": Trained("hub:classifier", optimizer="adamw", batch=16),
}
KERAS = {
    "images": Trained("images.keras", optimizer="adamw", batch=16, from_logits=False),
    "tokens": Trained("tokens.keras", settings={"graph": True}, from_logits=True),
    "sigmoid": Trained("sigmoid.h5", BINARY, from_logits=False),
    "own-fp16": Trained("own_loss.keras", "output", precision="fp16"),
}
REFUSED_MODULES = {
    "it calls dropout (trained_modules.py, line": Trained("functional_dropout"),
    "draws from Python's generator": Trained("python_noise"),
    "Keep its state in buffers": Trained("counter"),
    "none of its outputs has a gradient": Trained("detached"),
    "no trainable weights": Trained("frozen"),
    "Give a larger --batch": Trained("fp32_only", batch=1),
    "Give --loss binary-cross-entropy or mse": Trained("one_logit"),
    "this one returns output of shape [6, 5]": Trained("plain", "output"),
    "a BertModel takes no labels": Trained("hub:encoder", "output"),
}
REFUSED_KERAS = {"draws numbers in": Trained("sampling.keras", "mse")}


def _with(refused):
    return {f"refused-{number}": case for number, case in enumerate(refused.values())}


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """They are trained in the environment that hub models get."""
    home = tmp_path_factory.mktemp("modules")
    tree(home, {"any/config.json": '{"vocab_size": 1}', "any/model.safetensors": ""})
    flags = ("--model", "any", "--frameworks", "pytorch", "--runtime", "local", "--device", "cpu")
    python = cli_for_a_module(home)("build", *flags).ok().out.split(": ")[1].strip()
    return train(python, MODULES | _with(REFUSED_MODULES), home)


@pytest.fixture(scope="module")
def keras(tmp_path_factory):
    home = tmp_path_factory.mktemp("keras")
    python = interpreter(cli_for_a_module(home), "tensorflow")
    return train(python, KERAS | _with(REFUSED_KERAS), home)


def assert_passes_a_sharp_check(case):
    run, training = case.verdict(), case.fixture.training
    assert run.status == "ok", run.reason
    assert run.read_back.precision == case.precision
    assert 2 * training.checked > training.tensors
    assert case.precision != "fp32" or run.update_error < 0.01


def distinct_rows(case):
    first, *_ = case.tensors("shared/inputs-a").values()
    return len(np.unique(first, axis=0))


@pytest.mark.parametrize("name", MODULES)
def test_a_right_module_passes(modules, name):
    assert_passes_a_sharp_check(modules[name])


@pytest.mark.parametrize("words", REFUSED_MODULES)
def test_a_module_that_cannot_be_checked_is_refused_with_the_cause(modules, words):
    assert words in REFUSED_MODULES[words].results["refusal"]


@pytest.mark.parametrize("name", ["plain", "softmax", "regression", "one-logit", "sigmoid"])
def test_each_loss_is_the_usual_formula_whether_or_not_the_model_ends_in_probabilities(
    modules, name
):
    case = modules[name]
    weights, batch = case.tensors("shared/weights"), case.tensors("shared/inputs-a")
    hidden = np.maximum(
        batch["input_0"] @ weights["module.0.weight"].T + weights["module.0.bias"], 0
    )
    logits = hidden @ weights["module.2.weight"].T + weights["module.2.bias"]
    labels = batch["seeded_labels"]
    if case.loss == "mse":
        losses = (logits - labels) ** 2
    elif case.loss == BINARY:
        losses = np.logaddexp(0, logits.ravel()) - labels.ravel() * logits.ravel()
    else:
        losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(labels)), labels]
    assert case.tensors("reference-a")["losses"][0] == pytest.approx(losses.mean(), 1e-5)


def test_labels_follow_the_outputs_shape(modules):
    pixels, tokens = (modules[n].tensors("shared/inputs-a") for n in ("pixels", "language"))
    assert (pixels["seeded_labels"].shape, pixels["seeded_labels"].max()) == ((6, 5, 6), 3)
    assert (tokens["seeded_labels_2"].shape, tokens["seeded_labels_2"].max() > 8) == ((6, 6), True)
    text = modules["gpt"].tensors("shared/inputs-a")
    assert np.array_equal(text["labels"] == -100, text["attention_mask"] == 0)


def test_rows_are_repeated_only_where_that_changes_nothing(modules):
    names = ("images", "own-mean", "own-sum", "contrastive")
    assert [distinct_rows(modules[name]) for name in names] == [4, 4, 16, 16]


def test_frozen_unused_and_noisy_tensors_are_left_out_of_the_check(modules):
    checked = {"module.1.weight", "module.2.weight", "module.2.bias", "module.6.weight"}
    assert modules["images"].tensors("reference-a").keys() == {"losses", "module.6.bias", *checked}
    assert "module.0.weight" not in modules["images"].tensors("found")
    assert modules["language"].fixture.training.tensors == 14
    assert "in fp32, since it does not run in float64" in modules["fp32-only"].fixture.reference
    assert "module.net.0.bias" not in modules["fp32-only"].tensors("reference-a")
    assert modules["recurrent"].fixture.reference.endswith("in float64")


def test_dropout_and_work_are_recorded(modules):
    assert [modules[n].fixture.training.dropout for n in ("images", "recurrent")] == [0.25, 0.5]
    assert modules["plain"].fixture.flop_per_sample == 2 * (2 * 8 * 32 + 3 * 32 * 5)
    assert "dense gradients" in modules["sparse-adam"].fixture.notes[0]
    assert modules["sparse"].fixture.notes == []


@pytest.mark.parametrize("name", ["images", "images-bf16"])
def test_a_missing_or_reversed_update_is_wrong(modules, name):
    case, tensor = modules[name], "module.6.weight"
    update = case.tensors("found")[tensor]
    for spoilt in (0 * update, np.array([update[0], *-update[1:]])):
        assert case.verdict(**{tensor: spoilt}).status == "wrong_output"


def test_training_that_diverges_after_right_first_steps_is_not_called_wrong(modules):
    run = modules["plain"].verdict(timed=np.array([np.nan, np.nan]))
    assert (run.status, "lower --learning-rate" in run.reason) == ("failed", True)


@pytest.mark.parametrize("name", KERAS)
def test_a_right_keras_model_passes_with_the_loss_that_keras_computes(keras, name):
    case = keras[name]
    assert_passes_a_sharp_check(case)
    assert case.fixture.reference.endswith("in float64")
    if case.from_logits is not None:
        loss = case.tensors("reference-a")["losses"][0]
        assert loss == pytest.approx(case.results["by_keras"], 1e-5)


def test_a_keras_models_dropout_and_work_are_found_at_any_depth(keras):
    assert [keras[n].fixture.training.dropout for n in ("images", "tokens")] == [0.25, 0.3]
    forward = (6 * 6 * 4 * 27, 4 * 4 * 6 * 36, 96 * 5)
    assert keras["images"].fixture.flop_per_sample == 2 * np.dot(forward, (1, 2, 3))
    assert distinct_rows(keras["images"]) == 4
    assert keras["tokens"].tensors("shared/inputs-a")["ids"].max() > 10


def test_a_keras_model_that_samples_is_refused_with_the_layers_name(keras):
    (case,) = REFUSED_KERAS.values()
    assert "it draws numbers in" in case.results["refusal"]
    assert "sampler" in case.results["refusal"]


def test_a_factory_trains_from_the_command_line_and_a_fault_in_its_worker_is_caught(local, data):
    replace_in(
        data / "workloads/pytorch/optimizers.py", "rate = chosen.", "rate = (1 + fused) * chosen."
    )
    flags = (
        "--model",
        f"{ROOT}/examples/models/tagger.py:make",
        "--batch",
        "2",
        "--axes",
        "length=4",
    )
    flags += ("--task", "training", "--loss", "cross-entropy", "--optimizer", "adamw")
    flags += ("--frameworks", "pytorch:eager,pytorch:fused", "--threads", "1", "--ceiling", "off")
    done = local("run", *flags, *SHORTEST)
    assert done.statuses == ["ok", "wrong_output"]
    assert "loss cross-entropy, optimizer adamw" in done.sentences
    assert "the loss reads only the model's output.tags" in done.sentences
