"""The whole command, with a worker whose times and faults are scripted."""

import csv
import itertools
import json

import pytest

from tests.helpers import (
    CPU,
    SMALL,
    STAND_IN_GPUS,
    files_under,
    named,
    validate,
)
from workloads.probe import processor

# The fixture is the real one, made by PyTorch.
pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize("schedule", ["alternate", "sequential"])
def test_a_result_holds_the_contracts_files_and_figures(scripted, schedule):
    flags = (*named("fast", "slow", "fast"), *CPU, "--schedule", schedule, "--json")
    done = scripted("run", *flags).ok()
    summary = json.loads(done.out)
    assert summary == done.summary
    assert summary["schema_version"] == 1
    fast, slow, again = summary["cells"]
    assert fast["throughput"]["median"] == pytest.approx(40)
    assert slow["batch_ms"]["median"] == pytest.approx(100)
    assert (fast["runs"], fast["path_used"], fast["runtime"]) == (2, "fast", "local")
    assert 0 < fast["output_error"] < 1e-4
    assert [(r["a"], r["b"], r["verdict"]) for r in summary["ratios"]] == [
        (fast["id"], slow["id"], "faster"),
        (fast["id"], again["id"], "equivalent"),
        (slow["id"], again["id"], "slower"),
    ]
    assert len(list(done.folder.glob("runs/*.json"))) == 6
    with (done.folder / "summary.csv").open() as file:
        ratios = [float(row["ratio_to_first"]) for row in csv.DictReader(file)]
    assert ratios == pytest.approx([1, 0.5, 1])
    assert "scripted:fast (2)" in (done.folder / "summary.md").read_text()


@pytest.mark.parametrize(("schedule", "states"), [("alternate", {"T"}), ("sequential", set())])
def test_while_one_worker_computes_the_others_are_frozen_or_gone(scripted, schedule, states):
    done = scripted("run", *named("watch", "watch"), *CPU, "--schedule", schedule).ok()
    lines = [line.split() for log in done.logs("*-r0*.log") for line in log.splitlines()]
    assert len(lines) >= 8
    assert {state for line in lines for state in line[1:]} == states


def test_each_fault_ends_its_own_cell_and_no_other(scripted):
    expected = {
        "drift": ("wrong_output", "its output logits errs by 5.0e-01"),
        "nan": ("wrong_output", "NaN"),
        "raise": ("failed", "RuntimeError: the script says so (log: logs/"),
        "abort": ("failed", "signal 11"),
        "cut-reply": ("failed", "reply is cut short"),
        "cut-record": ("failed", "run.json is missing, cut short or malformed"),
        "flood": ("failed", "printed over 32 MB"),
        "endless-line": ("failed", "a line of over 1 MB"),
        "full": ("failed", "the disk is full"),
        "one-thread": ("failed", "thread count asked for is 2"),
        "chatter": ("ok", ""),
    }
    done = scripted("run", *named(*expected), *CPU, "--threads", "2", "--schedule", "alternate")
    assert done.code == 1
    for cell, (status, reason) in zip(done.cells, expected.values(), strict=True):
        assert (cell["status"], reason in (cell["reason"] or "")) == (status, True), cell
        assert (cell["throughput"]["median"] is not None) == (status == "ok")
        if status != "ok":
            log = done.folder / cell["reason"].rpartition("(log: ")[2].rstrip(")")
            assert 0 < log.stat().st_size < 33e6
    assert done.summary["ratios"] == []


def test_running_out_of_memory_may_end_a_sweep(scripted):
    done = scripted("run", *named("small"), *CPU, "--batch", "3").ok()
    assert done.statuses == ["ok", "out_of_memory"]


def test_a_sweep_stops_where_memory_ends_and_max_finds_that_place(scripted):
    flags = (*named("small"), "--device", "cpu", "--quick")
    done = scripted("run", *flags, "--batch", "2,3,4").ok()
    assert done.statuses == ["ok", "out_of_memory", "out_of_memory"]
    assert done.cells[2]["reason"].startswith("not tried")
    assert not done.logs("003-*")
    # The search starts from the shallow model's default batch, which is 2.
    largest = scripted("run", *flags, "--batch", "max").ok()
    assert [(cell["batch"], cell["status"]) for cell in largest.cells] == [(2, "ok")]
    assert "is 2; 3 was out_of_memory" in largest.sentences


def test_a_latency_budget_gets_enough_passes_for_a_p99(scripted):
    done = scripted("run", *named("slow", "fast"), *CPU, "--latency-budget", "60ms").ok()
    assert done.summary["choices"][0]["cell"] == done.cells[1]["id"]
    assert "Fastest with a p99 within 60 ms: scripted:fast" in done.sentences


# Unmonitored, since a choice that is made while other tests load the machine is not remembered.
BEST = ("--frameworks", "scripted", *CPU, "--monitor", "off")


def test_tuning_drops_the_wrong_and_remembers_the_fastest(scripted):
    first = scripted("run", *BEST).ok()
    (cell,) = first.cells
    tuning = first.manifest["setups"][cell["id"]]["race"]
    statuses = [candidate["status"] for candidate in tuning["entrants"]]
    assert statuses == ["wrong_output", "ok", "failed", "ok"]
    assert (cell["path"], cell["path_used"], tuning["cached"]) == ("best", "fast", False)
    assert any("deaf was dropped" in warning for warning in cell["warnings"])
    assert sorted(path.name[-9:] for path in first.folder.glob("runs/*")) == [
        "r001.json",
        "r002.json",
    ]

    second = scripted("run", *BEST).ok()
    assert second.cells[0]["path_used"] == "fast"
    assert second.logs("*race*") == []
    assert scripted("run", *BEST, "--tune-budget=1h").logs("*race*")
    other_case = scripted("run", *BEST, "--scenario", "latency").ok()
    assert other_case.logs("*race*")


def test_tuning_that_is_cut_short_says_so_and_is_run_again_with_more_time(scripted):
    (cell,) = scripted("run", *BEST, "--tune-budget", "0").ok().cells
    assert cell["path_used"] == "slow"
    assert any("did not try raise, fast" in warning for warning in cell["warnings"])
    assert scripted("run", *BEST).cells[0]["path_used"] == "fast"


def test_the_budget_ends_a_candidate_that_takes_too_long(scripted):
    flags = ("--frameworks", "scripted", *SMALL, "--precision", "fp32", "--tune-budget", "5")
    (cell,) = scripted("run", *flags, env=STAND_IN_GPUS).ok().cells
    assert cell["path_used"] == "slow"
    assert any("did not try hang" in warning for warning in cell["warnings"])


def test_on_a_gpu_both_precisions_run_in_sequence_with_queued_passes(scripted):
    done = scripted("run", *named("queued"), *SMALL, env=STAND_IN_GPUS).ok()
    fp32, bf16 = done.cells
    assert (fp32["device"], fp32["schedule"], bf16["precision"]) == ("cuda", "sequential", "bf16")
    assert 1 < fp32["batch_ms"]["median"] < 1.02
    assert fp32["batch_ms"]["p90"] is None
    assert [(gain["a"], gain["b"]) for gain in done.summary["gains"]] == [(bf16["id"], fp32["id"])]
    assert "over fp32" in done.out


def test_two_gpus_are_measured_in_turn_and_known_by_uuid(scripted):
    flags = (*named("queued"), *SMALL, "--precision", "fp32", "--device", "cuda:0,cuda:1")
    done = scripted("run", *flags, env=STAND_IN_GPUS | {"CUDA_VISIBLE_DEVICES": "1,0"}).ok()
    first, second = done.cells
    assert (first["gpu_uuid"], second["gpu_uuid"]) == ("GPU-bbbb", "GPU-aaaa")
    assert [(gain["a"], gain["across"]) for gain in done.summary["gains"]] == [
        (second["id"], "gpu")
    ]
    runs = [json.loads(text) for text in files_under(done.folder / "runs").values()]
    times = sorted((run["started"], run["ended"]) for run in runs)
    assert all(before[1] <= after[0] for before, after in itertools.pairwise(times))


def test_report_recomputes_everything_from_the_raw_runs(scripted):
    done = scripted("run", *named("fast"), *CPU).ok()
    assert scripted("report", "latest").ok().out == done.out
    for path in done.folder.glob("runs/*.json"):
        run = json.loads(path.read_text())
        path.write_text(json.dumps(run | {"turns": [{"depth": 1, "seconds": [0.5]}]}))
    again = json.loads(scripted("report", done.folder, "--json").out)
    assert again["cells"][0]["throughput"]["median"] == 4
    assert done.summary == again

    manifest = done.folder / "manifest.json"
    for text, message in (("{", "damaged"), ('{"schema_version": 99}', "Upgrade Fairlap")):
        manifest.write_text(text)
        refused = scripted("report", "latest")
        assert (refused.code, message in refused.err) == (2, True)


def test_a_run_that_never_settles_or_drifts_says_what_to_do(scripted):
    warming, fading, steady = scripted("run", *named("warming", "fading", "fast"), *CPU).ok().cells
    assert any("never settled; stop other programs" in text for text in warming["warnings"])
    assert any("drifted" in text and "--run-seconds" in text for text in fading["warnings"])
    assert not any("drifted" in text or "settled" in text for text in steady["warnings"])


def test_until_and_the_gate_and_compare(scripted):
    old = scripted("run", *named("fast"), *CPU, "--until", "1%", "--monitor", "off").ok()
    assert old.cells[0]["runs"] == 9
    assert old.cells[0]["readings"]["missing"]["cpu_steal"] == "monitoring was switched off"
    gated = scripted("run", *named("fast", "slow"), *CPU, "--fail-slower", "5%", "--json")
    assert (gated.code, json.loads(gated.out)["gate"]["outcome"]) == (1, "tripped")
    assert "The gate tripped" in gated.err
    scripted("compare", old.folder, "latest", "--fail-slower", "5%").ok()

    scripted("run", *named("slow"), *CPU, "--seed", "1").ok()
    assert "fixture's weights.safetensors" in scripted("compare", old.folder, "latest").ok().out
    compared = scripted("compare", old.folder.name, "latest", "--fail-slower", "5%", "--json")
    comparison = json.loads(compared.out)
    validate(comparison, "comparison")
    assert (compared.code, comparison["cells"][0]["verdict"]) == (1, "slower")
    assert comparison["cells"][0]["ratio"] == pytest.approx(0.5)


def test_a_local_worker_is_given_no_secret(scripted):
    env = dict.fromkeys(("HF_TOKEN", "https_proxy", "AWS_SECRET_ACCESS_KEY"), "s3cret")
    scripted("run", *named("fast"), *CPU, "--quick").ok()
    done = scripted("run", *named("confined"), *CPU, env=env | {"TOKENIZERS_X": "kept"}).ok()
    stored = b"".join(files_under(done.folder).values())
    assert (b"kept" in stored, b"s3cret" in stored) == (True, False)


@pytest.mark.skipif(processor.facts()["cores"] < 2, reason="needs two cores")
def test_instances_are_pinned_apart_and_summed(scripted):
    done = scripted("run", *named("fast"), *SMALL, "--layout", "2-instances,1-instance").ok()
    two, one = done.cells
    assert (two["instances"], two["layout"], one["instances"]) == (2, "2 instances", 1)
    assert (two["throughput"]["median"], two["batch_ms"]["median"]) == pytest.approx((80, 50))
    assert one["throughput"]["median"] == pytest.approx(40)
    assert two["threads"] == one["threads"] // 2
    first, second = done.manifest["plan"]["heats"][0]["placements"]
    assert not set(first["cpus"]) & set(second["cpus"])
    assert "All layouts" in done.out


def test_the_instances_suite_plans_intels_table(cli):
    flags = ("--suite", "cpu-instances", "--runtime", "local", "--dry-run", "--json")
    cases = [heat["case"] for heat in json.loads(cli("run", *flags).ok().out)["heats"]]
    assert [(c["layout"].split()[-1], c["batch"], c["precision"]) for c in cases] == [
        (layout, batch, precision)
        for layout, batch in (("instance", 1), ("socket", 64))
        for precision in ("int8", "bf16", "bf32", "fp32")
    ]
