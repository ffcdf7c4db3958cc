import csv
import io

import pytest

from checks import made_up
from orchestrator.analysis.differences import differences
from orchestrator.analysis.outcome import succeeded
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.records import Environment
from orchestrator.domain.work import Status
from orchestrator.report import csv_file, markdown, terminal
from orchestrator.store import shipped
from tests.unit.samples import host, manifest, result, runs


def summary_of(speeds, **flags):
    return summarize(*result(speeds, **flags))


def test_ratios_are_paired_by_round_with_the_earlier_as_a():
    summary = summary_of([[100, 200, 400], [200, 400, 800]])
    (ratio,) = summary.ratios
    assert (ratio.a, ratio.b) == tuple(cell.id for cell in summary.cells)
    assert (ratio.ratio, *ratio.ci95, ratio.ratio_of_medians) == pytest.approx([0.5] * 4)
    assert ratio.verdict == "slower"
    assert summary.cells[0].throughput.median == pytest.approx(200)
    assert summary.cells[0].throughput.stdev == pytest.approx(152.7525)
    assert summary.cells[0].batch_ms.median == pytest.approx(640)
    assert "2.00x (2.00-2.00) as fast as pytorch." in terminal.render(summary)


def test_a_round_that_one_side_lacks_is_no_pair():
    assert summary_of([[100, 100, 900], [50, 50]]).ratios[0].ratio == pytest.approx(2)


def test_no_winner_is_named_on_noise():
    text = terminal.render(summary_of([[100, 130, 90], [105, 95, 100]]))
    assert "inconclusive" in text
    assert "Fastest: pytorch" not in text
    assert "Fastest: tensorflow" not in text


def test_a_quick_result_gives_no_verdict_however_many_runs_it_has():
    summary = summary_of([[200, 200], [100, 100]], quick=True)
    assert summary.ratios[0].verdict == "inconclusive"
    assert "no basis for a verdict" in markdown.render(summary)


def test_gains_stand_apart_from_ratios():
    summary = summary_of([[100, 101], [300, 303]], frameworks="pytorch", precision="both")
    assert summary.ratios == []
    (gain,) = summary.gains
    assert (gain.a, gain.across, gain.ratio) == (summary.cells[1].id, "precision", pytest.approx(3))
    assert "over fp32" in terminal.render(summary)


def test_one_failed_run_takes_the_cells_figures():
    stored = manifest()
    first, second = stored.plan.cells
    broken = runs(first, [1, 1], status=Status.TIMED_OUT, reason="late")[1]
    summary = summarize(stored, [*runs(first, [100]), broken, *runs(second, [100, 100])])
    cell = summary.cells[0]
    assert (cell.status, cell.reason, cell.throughput.median) == ("timed_out", "late", None)
    assert summary.ratios == []
    assert not succeeded(summary, stored.plan)


@pytest.mark.parametrize(
    ("frameworks", "status", "success"),
    [
        ("all", Status.UNAVAILABLE, True),
        ("opennn,pytorch", Status.UNAVAILABLE, False),
        ("opennn,pytorch", Status.UNSUPPORTED, True),
        ("opennn", Status.UNSUPPORTED, False),
        ("all", Status.OUT_OF_MEMORY, False),
        ("all", Status.WRONG_OUTPUT, False),
    ],
)
def test_what_counts_as_success(frameworks, status, success):
    stored = manifest(frameworks=frameworks)
    first, *others = stored.plan.cells
    stored.setups[first.id].status = status
    summary = summarize(stored, [run for cell in others for run in runs(cell, [100])])
    assert succeeded(summary, stored.plan) == success


def test_a_workers_words_stay_text_in_every_report():
    stored = manifest(frameworks="pytorch")
    reason = "=cmd|<b>*x*</b>\x1b[2J"
    summary = summarize(
        stored, runs(stored.plan.cells[0], [1], status=Status.FAILED, reason=reason)
    )
    assert "\x1b" not in terminal.render(summary)
    assert r"=cmd\|\<b\>\*x\*" in markdown.render(summary)
    (row,) = csv.DictReader(io.StringIO(csv_file.render(summary)))
    assert (row["reason"][:3], row["throughput_median"]) == ("'=c", "")


def test_the_published_set_up_itself_departs_only_by_design():
    stored = manifest(frameworks="all:stock", device="cuda", dataset="cifar10", scenario="latency")
    stored.published = shipped.published("published")
    gpu = stored.host.gpus[0].model_copy(update={"name": "NVIDIA GeForce RTX 4080"})
    stored.host = stored.host.model_copy(update={"gpus": [gpu]})
    speeds = {"opennn": 300, "pytorch": 200, "tensorflow": 100}
    made = [r for c in stored.plan.cells for r in runs(c, [speeds[c.contender.framework]] * 5)]
    summary = summarize(stored, made)
    assert summary.departures == stored.published.by_design
    row = next(line for line in terminal.render(summary).splitlines() if "2.031x" in line)
    assert row.split()[:5] == ["fp32", "tensorflow", "100", "0.00%", "3.00x"]


def test_differences_name_the_host_the_options_and_the_packages():
    old, new = manifest(), manifest(runs="7")
    new.host = host(cpu="Other CPU", gpus=old.host.gpus, driver=old.host.driver)
    for each, version in ((old, "1"), (new, "2")):
        each.environments["e"] = Environment(
            runtime="local", location="", python="3", packages={"numpy": version}
        )
    assert differences(old, old) == []
    assert differences(old, new) == [
        "processor: was Test CPU, now Other CPU",
        "--runs: was 5, now 7",
        "e package numpy: was 1, now 2",
    ]


def test_more_passes_in_a_run_do_not_narrow_an_interval():
    stored, few = result([[100, 110, 90], [100, 100, 100]])
    many = [run.model_copy(update={"turns": run.turns * 500}) for run in few]
    assert summarize(stored, many).ratios == summarize(stored, few).ratios


def test_an_inconclusive_verdict_says_how_many_rounds_would_settle_it():
    summary = summary_of([[100, 110, 98, 108, 99], [100] * 5])
    (ratio,) = summary.ratios
    assert (ratio.verdict, ratio.rounds, ratio.rounds_needed) == ("inconclusive", 5, 17)
    assert "about 17 rounds in all would settle it" in terminal.render(summary)
    assert summary_of([[200, 201], [100, 100]]).ratios[0].rounds_needed is None


@pytest.mark.parametrize(
    ("passes", "warned"),
    [
        ([1 + n / 100 for n in range(30)], True),
        ([2 - n / 50 for n in range(30)], True),
        ([1 + n / 1000 for n in range(30)], False),
        ([1, 2, 1.5] * 10, False),
        ([1] * 29 + [9], False),
    ],
)
def test_a_run_that_drifts_while_timed_is_flagged(passes, warned):
    stored = manifest(frameworks="pytorch")
    (cell,) = stored.plan.cells
    made = [made_up.run(cell.id, 1, [passes]), made_up.run(cell.id, 2, [[1] * 30])]
    warnings = summarize(stored, made).cells[0].warnings
    assert ["drifted" in each and "in 1 of 2 runs" in each for each in warnings] == [True] * warned


def test_latency_gives_percentiles_only_where_a_run_has_the_passes():
    stored = manifest(frameworks="pytorch", scenario="latency")
    passes = [n / 1000 for n in range(1, 101)]
    summary = summarize(
        stored, [made_up.run(stored.plan.cells[0].id, n, [passes]) for n in (1, 2, 3)]
    )
    expected = {"median": 50.5, "p50": 50, "p90": 90, "p99": None}
    assert summary.cells[0].batch_ms.model_dump() == pytest.approx(expected)
    assert "p99 ms" in terminal.render(summary)


@pytest.mark.parametrize(
    ("second", "outcome"),
    [
        ([90, 90.5, 89.5], "tripped"),
        ([97, 97.5, 96.5], "passed"),
        ([85, 100, 92], "undecided"),
        ([50], "undecided"),
    ],
)
def test_the_gate_holds_each_contender_against_the_first(second, outcome):
    stored, made = result([[100] * len(second), second], fail_slower="5%")
    summary = summarize(stored, made)
    assert summary.gate.outcome == outcome
    assert succeeded(summary, stored.plan) == (outcome != "tripped")
    assert ("the data cannot tell" in terminal.render(summary)) == (outcome == "undecided")


def test_the_gate_is_corrected_for_the_number_of_cells():
    same, lost = [100] * 5, [91, 93, 95, 92, 93]
    assert summary_of([same, lost], fail_slower="5%").gate.outcome == "tripped"
    many = summary_of([same, lost, *[same] * 18], fail_slower="5%", batch=list(range(1, 11)))
    assert (many.gate.outcome, many.gate.confidence) == ("undecided", pytest.approx(0.995))
