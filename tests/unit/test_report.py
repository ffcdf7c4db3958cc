"""What the reports and their charts say, for any metric, to a reader who is new."""

import csv
import io
import re

import pytest

from checks import made_up
from orchestrator.analysis.compare import Side, compare
from orchestrator.analysis.evidence import Evidence
from orchestrator.analysis.history import history
from orchestrator.analysis.metrics import BATCH_TIME
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.metric import Metric
from orchestrator.domain.registry import task_named
from orchestrator.domain.run import Turn
from orchestrator.report import answer, csv_file, frames, markdown, notebook, terminal
from orchestrator.report.charts.across_results import history_charts
from orchestrator.report.page import html, of_result
from orchestrator.report.page.parts import Gallery
from tests import results
from tests.helpers import ROOT
from tests.unit import samples

SLOW, FAST = [100, 101, 99], [200, 203, 197]


@pytest.fixture
def decide_by(monkeypatch):
    inference = type(task_named("inference"))
    return lambda metric: monkeypatch.setattr(inference, "metrics", (metric,))


def charts_of(result):
    """The first chart of each kind, as data."""
    parts = (
        p for section in of_result.page(Evidence([result]), "on").sections for p in section.parts
    )
    charts = [chart for part in parts if isinstance(part, Gallery) for chart in part.charts]
    return {chart.kind: chart for chart in reversed(charts)}


def page_text(result):
    return html.render(of_result.page(Evidence([result]), "off"))["report.html"]


def test_a_time_is_ranked_charted_and_exported_with_the_least_first(decide_by):
    decide_by(BATCH_TIME)
    result = samples.result([SLOW, FAST], batch="10")
    evidence = Evidence([result])
    summary = evidence.summary
    assert answer.of_result(summary).startswith(
        "tensorflow is the fastest, at 50 ms (batch time): 2.00x"
    )
    rows = re.findall(r"^(\w+) +1 +ok +(\d+)", terminal.render_brief(summary), re.MULTILINE)
    assert rows == [("tensorflow", "50"), ("pytorch", "100")]
    for text in (terminal.render(summary), markdown.render(summary), page_text(result)):
        assert "batch time ms" in text
        assert not re.search("images/s|samples/s", text)

    bars = charts_of(result)["batch_time"]
    assert bars.caption.startswith("Shorter is better.")
    assert bars.plot.rows[0].dots == pytest.approx([10_000 / speed for speed in FAST])

    slow, _ = csv.DictReader(io.StringIO(csv_file.render(summary)))
    assert (slow["metric"], slow["metric_unit"]) == ("batch_time", "ms")
    assert float(slow["metric_median"]) == pytest.approx(100)
    first_run = next(frames.run_rows(evidence.details[slow["id"]]))
    assert first_run[frames.RUN_COLUMNS.index("metric_value")] == pytest.approx(100)


def test_a_time_is_swept_compared_and_followed_in_its_own_unit(decide_by):
    decide_by(BATCH_TIME)
    old, new = (samples.result([s, s], frameworks="tf", batch="10,20") for s in (SLOW, FAST))
    sweep = charts_of(old)["sweep"]
    assert (sweep.title, sweep.caption[:16]) == ("Batch time by batch", "Lower is better.")
    assert [point.y for point in sweep.plot.series[0].points] == pytest.approx([100, 200])

    compared = terminal.render_comparison(compare(Side.of(*old), Side.of(*new), 0.02, 0, None))
    assert "old batch time ms" in compared
    assert re.search(r" 100 +50 +2\.00x \S+ +faster", compared)

    new[0].id = "newer"
    followed = history([(result[0], summarize(*result)) for result in (old, new)], [])
    assert "batch time ms" in terminal.render_history(followed)
    (chart,) = history_charts("a case", followed.tracks[:1])
    assert [point.y for point in chart.plot.series[0].points] == pytest.approx([100, 50])


def test_a_metric_that_is_no_speed_is_better_and_not_faster(decide_by):
    decide_by(Metric("heat", "heat", "J", False, BATCH_TIME.measure))
    text = terminal.render(summarize(*samples.result([SLOW, FAST], batch="10")))
    assert "tensorflow is the best, at 50 J (heat): 2.00x" in text
    assert not re.search("fast|slow", text)


def test_history_counts_in_the_models_own_unit():
    result = samples.result([SLOW], frameworks="tf", model="transformer-base", sequence_length="16")
    text = terminal.render_history(history([(result[0], summarize(*result))], []))
    assert ("tokens/s" in text, " 1,600 " in text) == (True, True)


def test_csv_columns_of_an_earlier_release_keep_their_places():
    released = (ROOT / "tests/stored/format-1/summary.csv").read_text().splitlines()[0]
    assert csv_file.render(summarize(*samples.result([SLOW, FAST]))).startswith(released + ",")


def test_a_case_among_several_is_answered_in_the_words_of_a_case_alone():
    alone = answer.of_result(summarize(*samples.result([SLOW, FAST], batch="1")))
    assert alone in terminal.render(summarize(*samples.result([SLOW, FAST] * 2, batch="1,2")))


def test_columns_are_explained_and_a_warning_is_given_once():
    result = samples.result([SLOW, FAST])
    next(iter(result[0].setups.values())).warnings = ["mind the gap"]
    page, text = page_text(result), markdown.render(summarize(*result))
    for header in ("images/s", "std dev", "batch ms", "over last", "configuration", "output error"):
        assert page.count(f"<dt>{header}</dt>") == 1
        assert f"- {header}: " in text
    assert (page.count("mind the gap"), text.count("mind the gap")) == (1, 1)


def test_the_ratio_chart_begins_with_the_ratio_of_the_answer():
    speeds = [[factor * speed for speed in SLOW] for factor in (1, 2, 4, 5, 3)]
    result = samples.result(speeds, frameworks="opennn,pytorch,tf,openvino,onnxruntime")
    first = charts_of(result)["ratios"].plot.rows[0]
    assert first.label == "openvino over tensorflow"
    assert answer.of_result(summarize(*result)).endswith(f"{first.shown} as fast as tensorflow.")


def test_tuning_is_one_row_of_a_chart_and_its_candidates_are_described():
    result = results.measured()
    (row,) = charts_of(result)["paths"].plot.rows
    assert (row.label, row.shown) == ("pytorch: tuned over stock", "1.29x")
    assert samples.CATALOG.frameworks["pytorch"].paths["inductor"].about in page_text(result)


def with_two_streams():
    """OpenVINO ends a batch every 94 ms, with two under way. PyTorch's take 1 to 200 ms."""
    manifest = samples.manifest(frameworks="pytorch,openvino")
    single, queued = manifest.plan.cells
    runs = [
        made_up.run(single.id, 1, [[number / 1000 for number in range(1, 201)]]),
        made_up.run(queued.id, 1, [[1]], in_flight=2),
    ]
    runs[1].turns = [Turn(depth=8, seconds=[8 * 0.094] * 30)]
    return manifest, runs


def test_streams_are_named_beside_the_batch_time_that_they_explain():
    summary = summarize(*with_two_streams())
    for text in (terminal.render_brief(summary), terminal.render(summary)):
        assert re.search(r"1,362 .* 188 \(2 at once\)", text)
        assert text.count("at once)") == 1


def test_the_latency_chart_marks_median_and_p99_and_names_whom_it_leaves_out():
    chart = charts_of(with_two_streams())["latency"]
    (curve,) = chart.plot.series
    assert curve.label == "pytorch: median 100 ms, p99 198 ms"
    assert [(round(mark.x), mark.y) for mark in curve.marks] == [(100, 50), (198, 99)]
    assert "openvino is left out, because its passes were queued" in chart.caption
    assert chart.subject.endswith("without openvino")


def test_precisions_stand_in_one_ranking_and_only_their_errors_are_a_trade_off():
    speeds = [[factor * speed for speed in SLOW] for factor in (1, 3, 2, 4)]
    result = samples.result(speeds, precision="fp32,int8")
    assert "error" not in charts_of(result)
    in_int8 = {cell.id for cell in result[0].plan.cells if cell.case.precision == "int8"}
    for run in (run for run in result[1] if run.cell in in_int8):
        run.output_error = 0.04
    assert {"error", "ranking"} <= charts_of(result).keys()
    ranking = terminal.render_brief(summarize(*result)).partition("Overall ranking")[2]
    assert re.findall(r"^(\w+) +(fp32|int8) +(\d+)", ranking, re.MULTILINE) == [
        ("tensorflow", "int8", "400"),
        ("tensorflow", "fp32", "300"),
        ("pytorch", "int8", "200"),
        ("pytorch", "fp32", "100"),
    ]


def test_the_input_shapes_of_a_users_model_are_shown():
    summary = summarize(*samples.result([SLOW, FAST]))
    shapes = {"input_shapes": {"ids": [1, 128], "scale": []}}
    cells = [cell.model_copy(update=shapes) for cell in summary.cells]
    for render in (terminal.render_brief, markdown.render, csv_file.render):
        assert "ids 1x128" in render(summary.model_copy(update={"cells": cells}))


def test_a_notebook_gets_the_answer_and_the_table_with_every_name_escaped():
    result = results.troubled(results.HOSTILE)
    summary, comparison = (
        summarize(*result),
        compare(Side.of(*result), Side.of(*result), 0, 0, None),
    )
    for fragment, sentence in (
        (notebook.result_html(summary), answer.of_result(summary)),
        (notebook.comparison_html(comparison), answer.of_comparison(comparison)),
    ):
        assert f"<strong>{sentence}</strong>" in fragment
        assert (fragment.count("<table>"), "&lt;script&gt;" in fragment) == (1, True)
        assert not re.search("<script|<img|<style|\x1b", fragment)
