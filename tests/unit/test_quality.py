"""Quality, from the fixture's samples through a real harness to the reports."""

import csv
import io
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.stats import binomtest

from orchestrator.analysis import outcome, quality
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.errors import UsageError
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.messages import one_line
from orchestrator.domain.options import Options
from orchestrator.domain.quality import (
    QUALITY_ANSWERS,
    QUALITY_SAMPLES,
    QualityReference,
    QualitySamples,
)
from orchestrator.domain.work import Status
from orchestrator.plan.quality import check_min_quality
from orchestrator.report import answer, csv_file, markdown, terminal
from orchestrator.report.charts.drawing import draw
from orchestrator.report.charts.quality import quality_charts
from tests.helpers import tree
from tests.unit import samples
from tests.unit.test_protocol import ADAPTER, converse, make_job
from workloads.harness import program
from workloads.harness import quality as harness_quality
from workloads.reference import judged_outputs
from workloads.reference import quality as reference_quality
from workloads.reference.subject import Subject


class Model(Subject):
    """A function of arrays that have a row for each sample."""

    def __init__(self, function, data, batch):
        self.function, self.data, self.batch = function, data, batch

    def inputs(self, which, batches):
        rows = np.arange(batches * self.batch).reshape(batches, -1) % len(self.data["x"])
        return [{name: values[chosen] for name, values in self.data.items()} for chosen in rows]

    def forward(self, inputs, arithmetic):
        return self.function(inputs)


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """Gives the quality of the function `worker` against the function `exact`."""

    def measured(exact, worker, batch=4, labels=None, **data):
        (tmp_path / "shared").mkdir(exist_ok=True)
        names = [f"sample {index}" for index in range(len(data["x"]))]
        described = SimpleNamespace(
            names=names, per_batch=batch, held_out=True, labels=lambda classes: labels
        )
        monkeypatch.setattr("workloads.reference.real_inputs.described", lambda *_: described)
        monkeypatch.setenv("WORKER_FIXTURE", str(tmp_path / "shared"))
        request = SimpleNamespace(format="onnx", kind=SimpleNamespace(classifies=True))
        facts = reference_quality.write(request, Model(exact, data, batch), tmp_path)
        return quality.judge(
            harness_quality.evaluate(worker),
            load_file(tmp_path / QUALITY_ANSWERS),
            QualityReference(**facts),
            QualitySamples.model_validate_json((tmp_path / QUALITY_SAMPLES).read_bytes()),
            {},
        )

    return measured


def logits(inputs):
    return {"logits": inputs["x"]}


def shifted_logits(inputs):
    return {"logits": inputs["x"] + inputs["shift"]}


def classifier_data():
    """50 samples of class 0. Ten nearly tie, and the shift flips those and samples 20 and 30."""
    x, shift = np.tile(np.float32([5, 0, -5]), (50, 1)), np.zeros((50, 3), "f4")
    x[:10, 1], shift[:10, 1], shift[[20, 30], 1] = 4.9, 0.2, 6
    return {"x": x, "shift": shift}


@pytest.mark.parametrize("batch", [1, 7, 64])
def test_near_ties_are_left_out_and_counted_at_any_batch_size(measure, batch):
    found = measure(logits, shifted_logits, batch, **classifier_data())
    assert (found.measure, found.value) == ("top1_agreement", 38 / 40)
    assert (found.samples, found.near_ties, found.too_few) == (40, 10, False)
    assert [worst.sample for worst in found.worst] == ["sample 20", "sample 30"]
    assert found.ci95 == pytest.approx(binomtest(38, 40).proportion_ci(method="wilson"))


def test_probabilities_tie_where_their_logits_do(measure):
    def softmax(inputs):
        return {"probs": np.exp(inputs["x"]) / np.exp(inputs["x"]).sum(1, keepdims=True)}

    assert measure(softmax, softmax, **classifier_data()).near_ties == 10


def test_labels_give_the_accuracy_and_its_share_of_the_references(measure):
    found = measure(logits, shifted_logits, labels=[0] * 40 + [2] * 10, **classifier_data())
    assert (found.accuracy, found.reference_accuracy) == (28 / 50, 40 / 50)
    assert (found.measure, found.value) == ("relative_accuracy", pytest.approx(28 / 40))
    assert found.ci95[0] < found.value < found.ci95[1] < 1


def test_cosine_ignores_scale_and_padding_and_gives_nan_no_credit(measure):
    x, mask = np.ones((12, 3, 8), "f4"), np.tile([1, 1, 0], (12, 1))
    x[5] = 2

    def worker(inputs):
        states = np.where(inputs["attention_mask"][..., None], 3 * inputs["x"], -99)
        return {"last_hidden_state": np.where(inputs["x"] == 2, np.nan, states)}

    found = measure(lambda i: {"last_hidden_state": i["x"]}, worker, x=x, attention_mask=mask)
    assert (found.measure, found.value) == ("cosine_similarity", pytest.approx(11 / 12))
    assert [worst.sample for worst in found.worst] == ["sample 5"]
    assert found.too_few


def test_single_scores_are_judged_by_their_order(measure):
    x = np.float32([[1], [2], [3], [4]])
    found = measure(logits, lambda i: {"logits": np.where(i["x"] == 1, 2.5, i["x"])}, x=x)
    assert (found.measure, found.value) == ("order_agreement", pytest.approx(5 / 6))


def test_the_worst_output_decides_and_the_samples_are_limited(measure):
    x = np.tile(np.float32([3, 0]), (300, 1))
    found = measure(
        lambda i: {"logits": i["x"], "boxes": i["x"]},
        lambda i: {"logits": i["x"], "boxes": i["x"] + np.float32([0, 4])},
        x=x,
    )
    assert (found.output, found.value) == ("boxes", pytest.approx(0.6))
    assert found.samples == reference_quality.MOST_SAMPLES


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"y": (2, 1000)}, {"y": "top1_agreement"}),
        ({"y": (2, 384)}, {"y": "cosine_similarity"}),
        ({"y": (2, 3, 8, 8)}, {"y": "cosine_similarity"}),
        ({"logits": (2, 5, 128), "past_key_values": (2, 4)}, {"logits": "top1_agreement"}),
        ({"token_embeddings": (2, 5, 8), "embedding": (2, 8)}, {"embedding": "cosine_similarity"}),
        ({"y": (5, 2, 8)}, {}),
    ],
)
def test_an_outputs_name_and_shape_choose_its_measure(shapes, expected):
    outputs = {name: np.ones(shape) for name, shape in shapes.items()}
    chosen = judged_outputs.choose(outputs, {}, rows=2, has_labels=False)
    assert {name: judged.measure for name, judged in chosen.items()} == expected


def test_the_harness_offers_to_evaluate_and_then_restores_input_a(tmp_path):
    batches = np.arange(12, dtype="f4").reshape(2, 2, 3)
    for which, values in {"a": -batches[0], "b": batches[1], "quality": batches}.items():
        save_file({"x": values}, tmp_path / f"inputs-{which}.safetensors")
    instructions = {"batches": 2, "samples": 3, "outputs": {"x": {"rows": 2, "step": 2}}}
    tree(tmp_path, {"adapter.py": ADAPTER, "quality.json": json.dumps(instructions)})
    commands = [{"command": "evaluate"}, {"command": "outputs", "label": "then"}]
    worker = [sys.executable, "-m", "workloads.harness.contender"]
    ready, evaluated, _ = converse(worker, tmp_path, make_job(), commands)
    assert (ready["evaluates"], evaluated) == (True, {"event": "evaluate"})
    assert load_file(tmp_path / "quality.safetensors")["x"].tolist() == [[0, 2], [3, 5], [6, 8]]
    assert (load_file(tmp_path / "then-a.safetensors")["x"] == -batches[0]).all()


def result_with(agreements, min_quality=None):
    """Four cells, each faster than the last: two in fp32 and two in int8, on 100 samples."""
    speeds = [[speed * factor for factor in (1, 1.01, 0.99, 1, 1)] for speed in (10, 20, 30, 40)]
    manifest, runs = samples.result(speeds, precision="fp32,int8")
    manifest.options = manifest.options.model_copy(update={"min_quality": min_quality})
    about = QualitySamples(names=[f"{n}.jpg" for n in range(100)], near_ties={"y": 0})
    reference = QualityReference(samples=100, outputs={"y": "top1_agreement"})
    for cell, agreeing in zip(manifest.plan.cells, agreements, strict=False):
        given = {"y": (np.arange(100) < agreeing)[:, None]}
        first_run = next(run for run in runs if run.cell == cell.id)
        first_run.quality = quality.judge(given, {"y": np.ones((100, 1))}, reference, about, {})
    return manifest, runs


def test_every_report_names_the_fastest_cell_that_is_good_enough():
    summary = summarize(*result_with([100, 100, 97, 60], min_quality=0.95))
    assert {cell.status for cell in summary.cells} == {Status.OK}
    (choice,) = (choice for choice in summary.choices if choice.goal == "meets_quality")
    assert choice.cell == summary.cells[2].id
    assert answer.of_result(summary) == (
        "The fastest with a quality of at least 95% is pytorch in int8, at 30 images/s with top-1 "
        "agreement 97.0% (91.5-98.9). The interval of its quality reaches below 95%."
    )
    for render in (terminal.render_brief, terminal.render, markdown.render):
        text = " ".join(render(summary).split())
        assert "Fastest with a quality of at least 95%: pytorch in int8" in text
        assert "tensorflow disagrees most on 60.jpg; 61.jpg; 62.jpg" in text
    rows = list(csv.DictReader(io.StringIO(csv_file.render(summary))))
    assert [
        (r["quality"], r["meets_min_quality"], r["fastest_with_min_quality"]) for r in rows[2:]
    ] == [
        ("0.97", "True", "True"),
        ("0.6", "False", "False"),
    ]
    (chart,) = quality_charts(summary)
    assert [s.label for s in chart.plot.series if s.points[0].note] == ["pytorch, int8"]
    assert "top-1 agreement, %" in draw(chart)[0]


def test_without_a_limit_the_answer_gives_the_quality_and_the_fastest_in_fp32():
    sentence = answer.of_result(summarize(*result_with([100, 100, 97, 60])))
    assert "tensorflow in int8, at 40 images/s with top-1 agreement 60.0%" in sentence
    assert "In fp32, tensorflow is ahead, at 20 images/s" in sentence


def test_if_no_cell_is_good_enough_the_closest_is_named():
    manifest, runs = result_with([90, 91, 97, 60], min_quality=0.99)
    summary = summarize(manifest, runs)
    assert "No cell has a quality of 99%. The closest is pytorch in int8" in answer.of_result(
        summary
    )
    assert "no cell meets --min-quality" in outcome.unanswered(summary, manifest.plan)[0]


def test_reports_say_how_to_measure_quality_and_give_the_revision_and_the_next_step():
    manifest, runs = result_with([])
    errors = {"errors": {}, "fault_error": 1, "other_input_error": 1, "made_with": ""}
    manifest.fixtures["f"] = Fixture(
        id="f",
        weights="m",
        dataset="synthetic",
        sha256={},
        rows=[],
        samples=[],
        revision="c0ffee",
        **errors,
    )
    for setup in manifest.setups.values():
        setup.fixture = "f"
    runs[0].status, runs[0].reason = Status.WRONG_OUTPUT, "it is wrong"
    summary = summarize(manifest, runs)
    brief = " ".join(terminal.render_brief(summary).split())
    assert brief.count("Quality was not measured, because the inputs are synthetic; add --inp") == 1
    assert f"orchestrate explain {summary.id} --cell {runs[0].cell}" in brief
    assert "Model revision: c0ffee" in markdown.render(summary)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({}, "needs real inputs"),
        ({"dataset": "cifar10"}, "needs trained weights"),
        ({"task": "training"}, "does nothing for --task training"),
    ],
)
def test_a_limit_that_no_cell_could_meet_is_refused(flags, words):
    with pytest.raises(UsageError, match=words):
        check_min_quality(Options(min_quality=0.9, **flags), [samples.CATALOG.models["resnet50"]])


def test_a_message_keeps_its_cause_wherever_that_stands():
    error = RuntimeError("\x1b[96mConversion failed.\x1b[0m\n" + "Some advice.\n" * 500)
    error.__cause__ = ValueError("opset 11 has no axis")
    message = one_line(program.described(error))
    assert message.startswith("RuntimeError: Conversion failed. Some advice.")
    assert message.endswith("(caused by ValueError: opset 11 has no axis)")
    assert len(message) < 2000
