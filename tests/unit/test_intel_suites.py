"""The suites that re-measure Intel's rows, planned for a machine like Intel's own."""

import pytest

from checks import made_up
from orchestrator.analysis.summarize import summarize
from orchestrator.app.configure import request
from orchestrator.domain.records import Setup
from orchestrator.domain.run import Turn
from orchestrator.domain.work import Status
from orchestrator.plan.cells import plan
from orchestrator.plan.layouts import layouts
from orchestrator.report import terminal
from orchestrator.report.blocks import Table
from orchestrator.report.published_section import published_section
from orchestrator.store import shipped

CORES = [{"cpus": [cpu], "socket": cpu // 56, "node": cpu // 56} for cpu in range(112)]
SERVER = made_up.host(cores=112, topology=CORES)


def _run(cell, number):
    """Its first token takes 2 s, its second 0.3 s, and each later one 0.1 s."""
    gaps = [2, 0.3] + [0.1] * (cell.case.value_of("new_tokens") - 2)
    turn = Turn(depth=1, seconds=[sum(gaps)] * 3, token_seconds=[gaps] * 3)
    run = made_up.run(cell.id, number, [])
    run.turns = [turn]
    return run


def measured(suite, failing=None, **flags):
    asked = request.read(flags, suite)
    placed, _ = layouts(asked.options, SERVER, False)
    stored = made_up.manifest(SERVER)
    stored.options, stored.published = asked.options, asked.published
    stored.plan = plan(asked.options, asked.contenders, SERVER.cores, asked.catalog, placed)
    stored.setups, runs = {}, []
    for cell in stored.plan.cells:
        if cell.case.precision == failing:
            stored.setups[cell.id] = Setup(status=Status.OUT_OF_MEMORY, reason="too large")
        else:
            stored.setups[cell.id] = Setup(tolerance=1e-4, schedule="sequential")
            runs += [_run(cell, number) for number in (1, 2, 3)]
    return summarize(stored, runs)


def rows_of(summary):
    (table,) = (block for block in published_section(summary) if isinstance(block, Table))
    return table.rows


def subjects(summary):
    """What the departures are about, without those that hold on every host."""
    return [
        line.partition(":")[0] for line in summary.departures[: -len(summary.published.by_design)]
    ]


def test_the_published_throughputs_follow_from_the_definition_that_is_stated():
    rows = [row for row in shipped.published("intel-generation").table.rows if row.batch == 6]
    assert len(rows) == 4
    for row in rows:
        by_definition = 1000 * row.instances * row.batch / row.figures["latency_ms"]
        assert round(by_definition, 1) == row.figures["tokens_per_s"]


def test_the_generation_suite_covers_every_row_in_intels_layout():
    summary = measured("intel-generation")
    assert subjects(summary) == ["hardware", "framework", "weights"]
    assert len(rows_of(summary)) == len(summary.cells) == 8
    assert "They are not Fairlap's" in " ".join(terminal.render(summary).split())


def test_latency_is_the_mean_gap_and_tokens_a_second_leave_out_the_prompt_and_the_beams():
    summary = measured("intel-generation", new_tokens="5", layers="2", failing="int8")
    cut = "pytorch:best, layers 2, new tokens 5"
    assert rows_of(summary)[2:4] == [
        ["gpt-j-6b", "int8", "6", cut, "out_of_memory", "92", "out_of_memory", "130.4"],
        ["gpt-j-6b", "bf16", "6", cut, "150", "96", "80", "125"],
    ]
    assert {
        "layers: cut to 2 (published: all)",
        "new tokens: 5 (published: 128)",
        "published rows that were not measured: 4 of 8",
    } <= set(summary.departures)


def test_another_model_stands_beside_no_published_figure():
    summary = measured("intel-generation", model="biogpt-large", precision="bf16", batch="1")
    *published, own = rows_of(summary)
    assert {row[4] for row in published} == {"-"}
    assert (own[0], own[5], own[7]) == ("biogpt-large", "-", "-")
    assert {"model", "precision", "batch"} <= set(subjects(summary))


def test_the_transformer_is_counted_in_sentences_a_second():
    summary = measured("intel-transformer")
    assert "instances x cores" not in subjects(summary)
    rows = {(row[1], row[2]): row[4:] for row in rows_of(summary)}
    assert rows["int8", "448"] == ["-", "245.66"]
    cell = next(cell for cell in summary.cells if (cell.precision, cell.batch) == ("fp32", 448))
    assert float(rows["fp32", "448"][0]) == pytest.approx(cell.throughput.median, rel=0.01)
    assert rows["fp32", "448"][1] == "102.48"
