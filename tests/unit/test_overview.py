"""The overview of a result with several models."""

import math
import random

import pytest

from orchestrator.analysis import statistics
from orchestrator.analysis.evidence import Evidence
from orchestrator.analysis.merge import merged
from orchestrator.analysis.overview import overview
from orchestrator.analysis.summarize import analysed, summarize
from orchestrator.domain.records import Merge
from orchestrator.domain.work import Status
from orchestrator.report import markdown, terminal
from orchestrator.report.overview_section import overview_section
from orchestrator.report.page import html, of_result
from tests import results

MODELS = "resnet50,inception-v3,bert-base"


def result(fails=lambda cell: False, **flags):
    manifest, runs = results.measured(**{"model": MODELS} | flags)
    failed = {cell.id for cell in manifest.plan.cells if fails(cell)}
    for cell in failed:
        manifest.setups[cell].status = Status.UNSUPPORTED
        manifest.setups[cell].reason = "it cannot"
    return manifest, [run for run in runs if run.cell not in failed]


def test_models_weigh_the_same_and_only_common_cases_count():
    def fails(cell):
        lost = cell.case.model == "bert-base" or (cell.case.model, cell.case.batch) == (
            "resnet50",
            2,
        )
        return lost and cell.contender.framework == "tensorflow"

    summary = summarize(*result(fails, batch="1,2"))
    (task,) = summary.overview
    models = {model.model: model for model in task.models}
    assert [models[name].counted_cases for name in MODELS.split(",")] == [1, 2, 0]
    for index, mean in enumerate(task.means):
        first, second = (models[name].ratios[index].ratio for name in MODELS.split(",")[:2])
        assert mean.ratio == pytest.approx(math.sqrt(first * second))
        assert mean.ci95[0] < mean.ratio < mean.ci95[1]
    text = " ".join(terminal.render_brief(summary).split())
    assert "tensorflow (unsupported): 1 case of resnet50 and all of bert-base." in text


def test_a_contender_that_ran_nothing_is_named_and_empties_nothing():
    summary = summarize(*result(lambda cell: cell.contender.framework == "pytorch"))
    (task,) = summary.overview
    assert task.ran_nothing == {"pytorch": [Status.UNSUPPORTED]}
    assert task.baseline != "pytorch"
    assert task.means
    assert all(model.counted_cases for model in task.models)


def test_tasks_stay_apart_and_the_overview_comes_first():
    summary = summarize(*result(task="inference,training"))
    assert [task.task for task in summary.overview] == ["inference", "training"]
    assert terminal.render_brief(summary).startswith("== Overview")
    assert terminal.render(summary).startswith("== Overview")
    assert markdown.render(summary).split("### ")[1].startswith("Overview")


def test_one_model_has_no_overview():
    assert summarize(*result(model="resnet50", batch="1,2")).overview == []


@pytest.mark.parametrize("quick", [True, False])
def test_quick_and_one_round_results_have_no_interval_or_verdict(quick):
    manifest, runs = result()
    manifest.options = manifest.options.model_copy(update={"quick": quick})
    summary = summarize(manifest, [run for run in runs if quick or run.round == 1])
    assert {(mean.ci95, mean.verdict) for mean in summary.overview[0].means} == {(None, None)}
    assert "no interval and no verdict" in terminal.render_brief(summary)


def test_a_metric_for_which_less_is_better_keeps_its_direction():
    summary, measured = analysed(*result())
    (by_time,) = overview(summary.cells, [one.judged_by("batch_time") for one in measured], 0.02)
    expected = [mean.ratio for mean in summary.overview[0].means]
    assert [mean.ratio for mean in by_time.means] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("parts", "paired"),
    [
        ([{"model": "resnet50"}, {"model": "bert-base"}], True),
        ([{"frameworks": "pytorch"}, {"frameworks": "tensorflow"}], False),
    ],
)
def test_merged_results(parts, paired):
    merge = Merge.model_construct(id="merged", parts=["a", "b"])
    (task,) = merged(merge, [result(**flags) for flags in parts]).overview
    assert {(mean.paired, bool(mean.ci95)) for mean in task.means} == {(paired, True)}


def test_a_models_name_stays_text():
    evidence = Evidence([result()])
    models = evidence.summary.overview[0].models
    models[0] = models[0].model_copy(update={"model": "<b>a|b</b>"})
    assert r"\<b\>a\|b\</b\>" in markdown.render(evidence.summary)
    page = html.render(of_result.page(evidence, "off"))["report.html"]
    assert "&lt;b&gt;a|b&lt;/b&gt;" in page.partition("</header>")[0]


def test_many_contenders_fit_the_screen():
    paths = "pytorch,pytorch:eager,pytorch:stock,pytorch:folded,pytorch:traced,tensorflow:stock"
    summary = summarize(*result(frameworks=f"{paths},tensorflow,opennn"))
    text = terminal.render_blocks(overview_section(summary))
    assert text.count("geometric mean") == 2
    assert max(map(len, text.splitlines())) <= 100


def test_the_interval_covers_the_true_mean_95_times_in_100():
    seeded, trials = random.Random(1), 2000
    # Each case's weight, true log ratio, noise and rounds.
    cases = [(1 / 3, 0.5, 0.05, 5), (1 / 6, -0.2, 0.02, 5), (1 / 6, 0, 0.1, 8), (1 / 3, 1, 0.03, 5)]
    truth, covered = math.exp(sum(weight * log for weight, log, _, _ in cases)), 0
    for _ in range(trials):
        terms = []
        for weight, log, noise, rounds in cases:
            ratios = [seeded.lognormvariate(log, noise) for _ in range(rounds)]
            terms.append((weight, statistics.geometric_mean(ratios)))
        low, high = statistics.weighted_mean(terms).interval()
        covered += low < truth < high
    assert 0.935 < covered / trials < 0.97
