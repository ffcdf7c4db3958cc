"""Suites with parts: reading them, flags over them, their plan, --fit and their report."""

from dataclasses import replace

import jsonschema
import pytest
import yaml

from orchestrator.analysis.differences import differences
from orchestrator.analysis.merge import merged
from orchestrator.app.benchmark.planning import for_host
from orchestrator.app.configure import request
from orchestrator.app.upkeep.schemas import schema
from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import Merge
from orchestrator.plan import cells, costs, estimates, jobs
from orchestrator.report import terminal
from orchestrator.report.page.provenance import provenance
from orchestrator.store.results import ResultFolder
from tests.helpers import ROOT
from tests.unit.suite_results import LAPTOP, SERVER, measured, planned, runs_of

SUITE = """\
runs: 2
precision: [int8, fp32]
parts:
  - {model: resnet50, frameworks: [pytorch, openvino], image-size: 64, layout: 4-cores@1}
  - {model: DistilBERT, frameworks: onnxruntime, batch: [1, 16], precision: fp32}
  - model: bert-base
    task: training
    frameworks: tf
    optimizer: adamw
    precision: fp32
"""


@pytest.fixture
def write(tmp_path):
    def written(text=SUITE):
        (tmp_path / "s.yaml").write_text(text)
        return str(tmp_path / "s.yaml")

    return written


def stored_in(tmp_path, manifest):
    folder = ResultFolder.create(str(tmp_path / "results"))
    folder.write("manifest.json", manifest)
    return str(folder.path)


def cells_of(suite, **flags):
    plan = planned(suite, **flags)[1].plan
    return [(c.case.model, c.contender.name, c.case.precision, c.case.batch) for c in plan.cells]


def test_each_part_has_its_own_cases_and_contenders_over_the_suites_keys(write):
    assert cells_of(write()) == [
        ("resnet50", "pytorch", "int8", 1),
        ("resnet50", "openvino", "int8", 1),
        ("resnet50", "pytorch", "fp32", 1),
        ("resnet50", "openvino", "fp32", 1),
        ("distilbert", "onnxruntime", "fp32", 1),
        ("distilbert", "onnxruntime", "fp32", 16),
        ("bert-base", "tensorflow", "fp32", 8),
    ]
    heats = planned(write())[1].plan.heats
    assert [len(heat.placements) for heat in heats] == [28, 28, 0, 0, 0]
    assert heats[-1].case.value_of("optimizer") == "adamw"


def test_model_and_task_choose_parts_and_other_flags_override_those_that_can_use_them(write):
    assert {cell[0] for cell in cells_of(write(), model="distil_bert,resnet50")} == {
        "resnet50",
        "distilbert",
    }
    assert cells_of(write(), task="training", batch="3", frameworks="torch") == [
        ("bert-base", "pytorch", "fp32", 3)
    ]
    _, stored = planned(write(), image_size="96", sequence_length="16", optimizer="sgd")
    cases = [heat.case for heat in stored.plan.heats]
    assert {(c.image_size, c.sequence_length, c.value_of("optimizer")) for c in cases} == {
        (96, None, None),
        (None, 16, None),
        (None, 16, "sgd"),
    }


def test_a_case_that_two_parts_ask_for_runs_once_with_the_contenders_of_both(write):
    suite = write("batch: 1\nparts: [{frameworks: [tf, torch]}, {frameworks: [torch, torch]}]")
    assert [cell[1] for cell in cells_of(suite)] == ["tensorflow", "pytorch", "pytorch"]


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("parts: resnet50", {}, "line 1: parts: must be a list. Write each part"),
        ("parts: []", {}, "line 1: parts: must be a list"),
        ("parts:\n  model: dlrm", {}, "line 1: parts: must be a list"),
        ("parts:\n- {batch: 1}\n- resnet50", {}, "line 3: part 2 has no keys"),
        ("parts:\n- {runs: 3}", {}, "line 2: runs holds for the whole suite. Move it out"),
        ("parts:\n- {parts: []}", {}, "line 2: a part cannot have parts"),
        ("parts:\n- {bach: 1}", {}, "line 2: unknown key 'bach'. Did you mean 'batch'"),
        ("part:\n- {batch: 1}", {}, "Did you mean 'parts'"),
        ("parts:\n- batch: 1\n  batch: 2", {}, "line 3: batch: is given twice"),
        ("parts:\n- {batch: 0}", {}, "line 2: batch: must be a whole number"),
        ("parts: [{batch: 1}, {model: resnet5}]", {}, "part 2: unknown model 'resnet5'"),
        ("parts: [{batch: 1}, {frameworks: torsh}]", {}, "part 2: unknown framework 'torsh'"),
        ("parts: [{task: training}, {optimizer: adam}]", {}, "part 2: --optimizer does nothing"),
        ("parts: [{model: distilbert, image-size: 64}]", {}, "part 1: --image-size: distilbert"),
        ("parts: [{model: gpt-j-6b}]", {}, "part 1: --model: gpt-j-6b is not defined for"),
        ("parts: [{batch: max}]", {}, "part 1: --batch max does not work in a suite with parts"),
        ("parts: [" + "{batch: 1}," * 201 + "]", {}, "at most 200"),
        (SUITE, {"model": "dlrm"}, "Choose from: resnet50, DistilBERT, bert-base."),
        (SUITE, {"model": "resnet50", "task": "training"}, "none with this --model is of training"),
        (SUITE, {"beams": "2"}, "--beams does nothing for --task inference,training"),
        (SUITE, {"model": "resnet50", "device": "cuda"}, "Use --device cpu"),
        (SUITE, {"max_pass_time": "1"}, "does nothing without --fit"),
        (SUITE, {"fit": True, "slurm": True}, "nodes are not yet known"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_part_is_refused_with_its_place(write, text, flags, words):
    with pytest.raises(UsageError) as refusal:
        request.read(flags, write(text))
    assert words in str(refusal.value)


def test_the_schema_knows_what_a_part_may_set():
    for text in (
        SUITE.replace("DistilBERT", "distilbert"),
        (ROOT / "suites/intel.yaml").read_text(),
    ):
        jsonschema.validate(yaml.safe_load(text.replace("4e-5", "0.00004")), schema("suite"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"parts": [{"runs": 3}]}, schema("suite"))


def test_resume_takes_the_same_command_again_and_refuses_other_parts(write, tmp_path):
    flags = {"model": "resnet50,bert-base", "batch": "2", "quick": True, "fit": True}
    asked, stored = planned(write(), **flags)
    result = stored_in(tmp_path, stored)
    for again in ((flags, write()), (flags, None), ({}, None)):
        assert request.resuming(*again, result)[0].parts == asked.parts
    for again in (
        ({"batch": "3"}, None),
        ({"model": "resnet50"}, None),
        ({"quick": True}, write()),
    ):
        with pytest.raises(UsageError, match="cannot change"):
            request.resuming(*again, result)


def test_from_and_the_pages_suite_repeat_the_plan(write, tmp_path):
    _, stored = planned(write(), batch="2")
    result = stored_in(tmp_path, stored)
    assert planned(None, repeat=result)[1].plan == stored.plan
    _, changed = planned(None, repeat=result, model="bert-base,distilbert", optimizer="sgd")
    assert {cell.case.model for cell in changed.plan.cells} == {"bert-base", "distilbert"}
    line = "--optimizer of part 1 for bert-base training: was adamw, now sgd"
    assert line in differences(stored, changed)

    *_, repeating = provenance({"": stored}, 0.02)
    *_, command, suite = repeating.parts
    assert command.text.startswith("orchestrate run --suite suite.yaml --seed 0 --device cpu")
    assert planned(write(suite.parts[0].text), runs="2")[1].plan == stored.plan


@pytest.mark.parametrize("suite", ["intel", "mixed"])
def test_slurms_jobs_share_out_every_cell_once(write, suite):
    if suite == "mixed":
        suite = write(
            "parts: [{frameworks: tf, layout: 4-cores@1}, {frameworks: torch, layout: socket@8}]"
        )
    asked, stored = planned(suite)
    sweeps = [
        cells.Sweep(request.of_part(stored.options, part.values), part.contenders)
        for part in asked.parts
    ]
    foreseen = cells.plan_of(cells.asked_cases(sweeps, 1, asked.catalog), 1, asked.catalog, 0)
    foreseen = foreseen.model_copy(update={"suite_parts": stored.plan.suite_parts})
    on_nodes = []
    for job in jobs.jobs(foreseen, stored.options):
        _, plan, _ = for_host(replace(asked, job=job), stored.options, SERVER)
        assert all(jobs.belongs(cell.id, job) for cell in plan.cells)
        on_nodes += plan.cells
    assert len({cell.id for cell in on_nodes}) == len(stored.plan.cells)
    assert {(c.contender, c.case) for c in on_nodes} == {
        (c.contender, c.case) for c in stored.plan.cells
    }


def test_the_screen_has_a_line_for_each_cell_and_no_table_for_each_case(write):
    summary = measured(write(SUITE.replace("batch: [1, 16]", "sequence-length: [16, 32]")))
    lines = [" ".join(line.split()) for line in terminal.render_brief(summary).splitlines()]
    assert [line for line in lines if line.startswith("==")] == ["== All cases"]
    assert "distilbert 32 tokens onnxruntime fp32 16 8 sentences/s" in lines
    assert "resnet50 - openvino int8 1 14 images/s" in lines
    assert terminal.render(summary).count("== distilbert inference") == 2


def test_the_overview_has_only_the_models_on_which_contenders_met(write):
    assert measured(write()).overview == []
    suite = write(SUITE + "  - {model: resnext101, frameworks: [pytorch, openvino]}\n")
    _, stored = planned(suite)
    twice = merged(Merge(id="m", parts=["a", "b"]), [(stored, runs_of(stored))] * 2)
    for summary in (measured(suite), twice):
        (task,) = summary.overview
        assert [model.model for model in task.models] == ["resnet50", "resnext101"]
        assert [mean.contender for mean in task.means] == ["openvino"]


def test_fit_leaves_only_cases_that_fit_and_does_not_depend_on_free_memory():
    asked, stored = planned("intel", LAPTOP, fit=True, max_pass_time="10s")
    cases = [cell.case for cell in stored.plan.cells if not stored.setups[cell.id].status]
    assert len(cases) > 30
    for case in cases:
        model = asked.catalog.models[case.model]
        assert costs.memory_bytes(model, case) <= 0.8 * LAPTOP.memory_bytes
        assert estimates.pass_seconds(model, case, 2) <= 10
    assert all(cut.asked.precision == cut.case.precision for cut in stored.plan.cuts)
    assert all(cut.case in cases for cut in stored.plan.cuts)
    busy = LAPTOP.model_copy(update={"available_bytes": 1})
    assert planned("intel", busy, fit=True, max_pass_time="10s")[1].plan == stored.plan


def test_fit_lowers_the_batch_first_and_works_without_a_suite():
    flags = {"model": "resnet50,3d-unet", "image_size": "224", "frameworks": "pytorch"}
    summary = measured(None, LAPTOP, **flags, batch="64,128", fit=True, max_pass_time="2s")
    assert [(cell.work, cell.batch) for cell in summary.cells] == [
        ("resnet50 inference, 224x224", 16),
        ("3d-unet inference, 64x64x64", 1),
    ]
    assert len(summary.cuts) == 4
    assert summary.notes[0] == (
        "Cut to fit: resnet50 inference at batch 64 in fp32 runs with batch 16 in place of 64, "
        "since it would take about 5.8 s a pass."
    )


def test_model_drops_the_parts_that_use_no_model(write):
    suite = write("frameworks: torch\nparts: [{task: matmul}, {task: [inference, transfer]}]")
    assert {c.case.task for c in planned(suite, model="resnet50")[1].plan.cells} == {"inference"}
    with pytest.raises(UsageError, match=r"Choose from: distilbert\."):
        planned(write("parts: [{task: matmul}, {model: distilbert}]"), model="resnet50")
    with pytest.raises(UsageError, match="none uses a model"):
        planned(write("parts: [{task: matmul}]"), model="resnet50")
