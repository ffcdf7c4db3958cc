"""Crossovers, costs, choices and merges, on results whose answers are known."""

import json

import pytest

from checks import made_up
from orchestrator.analysis.merge import merged
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.readings import Window
from orchestrator.domain.records import Merge
from orchestrator.domain.registry import task_named
from orchestrator.report import terminal
from orchestrator.store.results import ResultFolder
from tests.helpers import files_under, validate
from tests.unit.samples import host, manifest, result, runs

ONE = {"frameworks": "pytorch", "precision": "fp32"}


def about(speed, spread=0.01):
    return [speed * (1 + spread * step) for step in (-2, -1, 0, 1, 2)]


def known(speeds, **flags):
    return result([about(speed) for speed in speeds], **ONE | flags)


def chosen(summary):
    cells = {cell.id: (cell.device, cell.batch) for cell in summary.cells}
    return {choice.goal: cells.get(choice.cell) for choice in summary.choices}


@pytest.mark.parametrize(
    ("on_gpu", "expected", "words"),
    [
        ([50, 100, 400, 900], (64, 1), "faster from batch 64 on. The CPU is faster at batch 1."),
        ([200, 50, 400, 900], (64, 8), "faster from batch 64 on"),
        ([200, 300, 400, 900], (1, None), "faster at every batch"),
        ([10, 20, 30, 40], (None, 256), "The CPU is faster at batch 256"),
        ([10, 20, 30, 100], (None, 64), "cannot tell where the GPU overtakes"),
    ],
)
def test_the_crossover_is_where_the_gpu_stays_ahead(on_gpu, expected, words):
    summary = summarize(*known([100] * 4 + on_gpu, device="cpu,cuda", batch="1,8,64,256"))
    (crossover,) = summary.crossovers
    assert (crossover.ahead_from, crossover.behind_until) == expected
    for point, speed in zip(crossover.points, on_gpu, strict=True):
        assert point.gain.ci95[0] < point.gain.ratio == pytest.approx(speed / 100)
    assert words in terminal.render(summary)


def test_a_crossover_is_labelled_by_batch_though_its_task_sweeps_another_axis(monkeypatch):
    monkeypatch.setattr(type(task_named("inference")), "sweep_axis", "image_size")
    summary = summarize(*known([100, 100, 50, 400], device="cpu,cuda", batch="1,8"))
    assert "faster from batch 8 on. The CPU is faster at batch 1." in terminal.render(summary)


def test_matrices_cross_over_by_size_and_a_gpus_fp16_meets_the_cpus_fp32():
    flags = {"task": "matmul", "matrix_size": "512,1024", "precision": "cuda=fp16"}
    summary = summarize(*known([80, 10, 40, 30], device="cpu,cuda", **flags))
    assert [(c.axis, c.behind_until, c.ahead_from) for c in summary.crossovers] == [
        ("size", 512, 1024)
    ]
    assert "over the CPU in fp32" in terminal.render(summary)


def test_the_fastest_need_not_be_the_cheapest_or_the_most_frugal():
    stored, done = known([100, 500], device="cpu,cuda", batch="10", price="cpu=0.36,cuda=3.6")
    for run in done:
        gpu = 20 + run.round / 10 if run.cell == stored.plan.cells[1].id else None
        window = {"cpu_energy_j": (40 if gpu else 50) + run.round / 10, "gpu_energy_j": gpu}
        run.windows = [Window(seconds=2, passes=3, workers=1, **window)]
    summary = summarize(stored, done)
    assert [cell.cost_per_million for cell in summary.cells] == pytest.approx([1, 2])
    # The GPU alone draws less, but not with its host.
    assert chosen(summary) == {
        "fastest": ("cuda", 10),
        "cheapest": ("cpu", 10),
        "most_frugal": ("cpu", 10),
    }
    assert terminal.render(summary).splitlines()[-4].startswith("  - Cheapest: pytorch on cpu")
    validate(summary.model_dump(mode="json"), "summary")


def test_no_choice_is_made_that_the_data_does_not_bear():
    summary = summarize(*known([100, 101], device="cpu,cuda", price="cpu=1"))
    assert set(chosen(summary).values()) == {None}
    assert len(summary.choices[0].among) == 2
    assert [cell.cost_per_million is None for cell in summary.cells] == [False, True]
    for words in ("The data cannot tell which", "--price gives none for cuda"):
        assert words in terminal.render(summary)


@pytest.mark.parametrize(("budget", "batch"), [("20ms", 8), ("50ms", 32), ("1ms", None)])
def test_the_budget_is_held_against_the_p99_and_not_the_median(budget, batch):
    stored = manifest(**ONE, batch="1,8,32", scenario="latency", latency_budget=budget)
    times = zip(stored.plan.cells, (0.004, 0.008, 0.016), strict=True)
    done = [
        made_up.run(cell.id, number, [[seconds + number * 1e-5] * 190 + [2 * seconds] * 10])
        for cell, seconds in times
        for number in (1, 2, 3)
    ]
    assert chosen(summarize(stored, done))["within_budget"] == (batch and ("cpu", batch))


def test_an_epoch_is_projected_and_tokens_are_counted():
    flags = {"model": "transformer-base", "task": "training", "sequence_length": "50"}
    summary = summarize(*known([10], **flags, epoch_samples="72000"))
    (cell,) = summary.cells
    assert (cell.unit, cell.units_per_s, cell.projected_epoch_s) == ("tokens", 500, 7200)
    assert "projected epoch" in terminal.render(summary)


def test_a_loader_is_held_against_its_model():
    summary = summarize(*known([60, 120, 100], task="loader", workers="1,2"))
    assert [(gain.across, gain.verdict) for gain in summary.gains] == [
        ("loader", "slower"),
        ("loader", "faster"),
    ]


def part(name, speeds, weights="w", cpu="Test CPU", **flags):
    stored, done = known(speeds, **flags)
    stored.id, stored.host = name, stored.host.model_copy(update={"cpu": cpu})
    facts = {"errors": {}, "fault_error": 1, "other_input_error": 1, "rows": [], "samples": []}
    names = dict.fromkeys(("id", "weights", "dataset", "made_with"), "f")
    stored.fixtures["f"] = Fixture(sha256={"weights.safetensors": weights}, **facts, **names)
    for setup in stored.setups.values():
        setup.fixture = "f"
    return stored, done


def joined(*parts, **changes):
    return merged(Merge(id="m", parts=[stored.id for stored, _ in parts], **changes), parts)


def test_merged_cells_keep_their_machine_and_only_those_of_one_are_paired():
    both = {"frameworks": "pytorch,tf"}
    summary = joined(part("a", [100, 50], **both), part("b", [400, 100], cpu="Other", **both))
    assert len({cell.id for cell in summary.cells}) == 4
    assert len({(cell.part, cell.machine) for cell in summary.cells}) == 2
    assert [(round(r.ratio, 3), r.paired) for r in summary.ratios] == [
        (2, True), (0.25, False), (1, False), (0.125, False), (0.5, False), (4, True),
    ]  # fmt: skip
    assert "Between parts, unpaired" in terminal.render(summary)
    assert summary.choices[0].cell == summary.cells[2].id


def test_a_cpus_half_and_a_gpus_merge_into_a_crossover_and_a_price():
    halves = part("a", [100, 100], batch="1,8"), part("b", [50, 400], batch="1,8", device="cuda:0")
    summary = joined(*halves, price={"cpu": 1, "cuda": 8})
    assert [(c.behind_until, c.ahead_from) for c in summary.crossovers] == [(1, 8)]
    assert chosen(summary)["fastest"] == ("cuda:0", 8)
    assert {cell[:2] for cell in summary.choices[1].among} == {"1-"}


@pytest.mark.parametrize(
    "other", [{"weights": "x"}, {"image_size": "64"}, {"model": "bert-base", "batch": "128"}]
)
def test_different_work_is_never_compared(other):
    summary = joined(
        part("a", [100]), part("b", [200], **other), part("c", [300], device="cuda", **other)
    )
    assert summary.ratios == []
    assert [(gain.a[0], gain.b[0]) for gain in summary.gains] == [("3", "2")]
    named = [cell for choice in summary.choices for cell in (choice.cell, *choice.among) if cell]
    assert named
    assert not any(cell.startswith("1-") for cell in named)


def test_halves_at_their_own_default_batches_say_why_there_is_no_speed_up():
    summary = joined(*(part(on, [9], model="bert-base", device=on) for on in ("cpu", "cuda")))
    assert not summary.gains
    assert "Give both the same --batch" in terminal.render(summary)


def test_merge_makes_a_result_that_stands_without_its_sources(cold):
    sources = [ResultFolder(cold.cwd / name) for name in ("one", "two")]
    for folder, speed in zip(sources, (100, 300), strict=True):
        stored = made_up.manifest(host(cpu=f"CPU {speed}"), **ONE)
        folder.write("manifest.json", stored)
        for run in runs(stored.plan.cells[0], about(speed)):
            folder.add_run(run)
    before = files_under(cold.cwd / "one")
    assert "two or more different" in cold("merge", "one", "one").err
    assert cold("merge", "one", "gone").code == 2
    assert not (cold.cwd / "results").exists()
    done = cold("merge", "one", "two", "--price", "cpu=3.6").ok()
    assert [cell["cost_per_million"] for cell in done.cells] == pytest.approx([10, 10 / 3])
    validate(json.loads((done.folder / "merge.json").read_text()), "merge")
    assert files_under(cold.cwd / "one") == before
    (cold.cwd / "two").rename(cold.cwd / "moved")
    # Read first, because the report writes this file again.
    as_merged = done.summary
    assert json.loads(cold("report", "latest", "--json").ok().out) == as_merged
    dearer = json.loads(cold("report", "latest", "--json", "--price", "cpu=36").ok().out)
    assert (dearer["cells"][0]["cost_per_million"], done.cells[0]["price_per_hour"]) == (100, 3.6)
    assert len(cold("merge", "latest", "moved").ok().cells) == 2
    assert "joins several results" in cold("run", "--from", "latest").err
