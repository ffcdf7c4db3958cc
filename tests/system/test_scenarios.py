"""Twelve ways in which real benchmarks have gone wrong."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from tests.helpers import (
    BRIEF,
    CPU,
    SHORTEST,
    SMALL,
    STAND_IN_GPUS,
    ends,
    hang_at_finish,
    is_alive,
    named,
    replace_in,
    tree,
)
from workloads.probe import processor

pytestmark = pytest.mark.frameworks
GPU = (*SMALL, "--precision", "fp32")


def test_01_an_asynchronous_pass_takes_until_it_has_finished(scripted):
    (cell,) = scripted("run", *named("fast"), *CPU).ok().cells
    assert cell["batch_ms"]["median"] == pytest.approx(50)
    assert cell["first_pass_s"] == pytest.approx(0.05)


def test_02_a_costly_synchronisation_is_in_the_latency_and_not_in_the_throughput(scripted):
    flags = (*named("costly-sync"), *CPU, "--runs", "1")
    (queued,) = scripted("run", *flags).ok().cells
    (single,) = scripted("run", *flags, "--scenario", "latency").ok().cells
    assert (round(queued["batch_ms"]["median"], 3), queued["batch_ms"]["p50"]) == (1.01, None)
    assert single["batch_ms"] == pytest.approx({"median": 11, "p50": 11, "p90": 11, "p99": None})


def test_03_a_framework_that_quietly_uses_the_cpu_has_failed(scripted):
    done = scripted("run", *named("on-cpu"), *GPU, env=STAND_IN_GPUS)
    assert (done.code, done.statuses) == (1, ["failed"])
    assert "the device asked for is cuda, but the framework used cpu" in done.cells[0]["reason"]


@pytest.mark.parametrize(
    ("path", "precision", "cause"),
    [("in-bf16", "fp32", "the framework used bf16"), ("secretly-fp32", "bf16", "too small")],
)
def test_04_no_cell_is_ranked_under_the_wrong_precision(scripted, path, precision, cause):
    flags = (*named(path, "fast"), *SMALL, "--precision", precision, "--runs", "1")
    done = scripted("run", *flags, env=STAND_IN_GPUS)
    assert (done.statuses, done.summary["ratios"]) == (["failed", "ok"], [])
    assert cause in done.cells[0]["reason"]


def test_05_compilation_that_falls_back_to_eager_is_labelled(local):
    flags = ("--frameworks", "pytorch:stock", *BRIEF)
    (cell,) = local("run", *flags, env={"TORCHDYNAMO_DISABLE": "1"}).ok().cells
    assert (cell["path"], cell["path_used"]) == ("stock", "eager")
    assert any("ran eagerly" in warning for warning in cell["warnings"])


def test_05_recompiling_while_timed_and_a_skipped_capture_are_labelled(local, data):
    """The real compiler, made to forget once the turns begin. Only the GPU's part is faked."""
    pytorch = data / "workloads/pytorch"
    replace_in(pytorch / "manifest.yaml", "{mode: reduce-overhead}", "{backend: aot_eager}")
    replace_in(pytorch / "paths.py", "if self._cuda and state.skipped", "if state.skipped")
    forget = """
        if (warm := self._watch._when_warm) and warm.graphs == warm.read().graphs:
            torch.compiler.reset()
            torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] += 1
        self._latest = self._forward()"""
    replace_in(pytorch / "adapter.py", "\n        self._latest = self._forward()", forget)
    (cell,) = local("run", "--frameworks", "pytorch:stock", *BRIEF).ok().cells
    assert cell["path_used"] == "stock-uncaptured"
    assert cell["compile_s"] > 0
    for words in ("recompiled while timed", "skipped CUDA graph capture"):
        assert any(words in warning for warning in cell["warnings"])


def test_06_a_folded_input_or_a_replayed_buffer_is_a_wrong_output(scripted):
    done = scripted("run", *named("deaf", "replay"), *CPU)
    assert (done.code, done.statuses) == (1, ["wrong_output", "wrong_output"])


def test_07_a_quota_decides_every_contenders_threads(local, tmp_path, monkeypatch):
    quota = {"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "200000 100000"}
    with monkeypatch.context() as large_host:
        large_host.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        assert processor.facts(tree(tmp_path, quota))["cores"] == 2

    one = str(min(os.sched_getaffinity(0)))
    confined = replace(local, program=("taskset", "--cpu-list", one, *local.program))
    done = confined("run", "--frameworks", "pytorch:eager,tf:eager", *SHORTEST).ok()
    assert [cell["threads"] for cell in done.cells] == [1, 1]


def test_08_a_gpu_that_throttles_or_is_shared_flags_the_run_and_nothing_is_killed(
    scripted, tmp_path
):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        state = {"reasons": 0x20, "processes": [4_000_001, stranger.pid]}
        (tmp_path / "gpu.later").write_text(json.dumps(state))
        env = STAND_IN_GPUS | {"STAND_IN_STATE": str(tmp_path / "gpu.json")}
        (calm,) = scripted("run", *named("fast"), *GPU, env=env).ok().cells
        (cell,) = scripted("run", *named("disturbed"), *GPU, env=env).ok().cells
        assert stranger.poll() is None
        stranger.communicate(b"\n")
    assert not any("GPU" in warning for warning in calm["warnings"])
    for words in ("the GPU throttled (thermal)", "another process was using the GPU"):
        assert any(words in warning for warning in cell["warnings"])
    assert (cell["readings"]["gpu_clock_mhz"], cell["readings"]["other_gpu_processes"]) == (2500, 1)


def test_09_an_old_record_in_the_output_folder_gives_a_crashed_worker_no_figure(scripted):
    (cell,) = scripted("run", *named("stale"), *CPU).cells
    assert (cell["status"], cell["runs"], cell["throughput"]["median"]) == ("failed", 0, None)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_10_finished_runs_stay_and_no_worker_outlives_the_next_start(scripted, stop):
    hang_at_finish(3)
    process = scripted.start("run", *named("held", "held"), *CPU, "--schedule", "alternate")
    scripted.wait_for_log(process, "*-r002.log", "hanging")
    workers = psutil.Process(process.pid).children(recursive=True)
    assert psutil.STATUS_STOPPED in [worker.status() for worker in workers]
    process.send_signal(stop)
    assert scripted.end(process).code == (-stop if stop == signal.SIGKILL else 130)
    if stop == signal.SIGKILL:
        assert any(is_alive(worker.pid) for worker in workers)
        scripted("run", "--dry-run").ok()
    assert all(ends(worker.pid) for worker in workers)
    summary = json.loads(scripted("report", "latest", "--json").ok().out)
    assert [(cell["status"], cell["runs"]) for cell in summary["cells"]] == [("ok", 1)] * 2
    assert not summary["complete"]


def test_11_a_worker_that_compiles_lives_and_one_that_hangs_is_removed(scripted):
    done = scripted("run", *named("compiling", "hang"), *CPU, "--idle-timeout=2", "--runs=1")
    assert (done.code, done.statuses) == (1, ["ok", "timed_out"])
    assert done.cells[0]["compile_s"] >= 8
    assert "the worker hangs" in done.cells[1]["reason"]
    assert not is_alive(done.logs("*hang*")[0].split()[1])

    busy = scripted("run", *named("compiling"), *CPU, "--timeout", "2")
    assert (busy.statuses, "raise --timeout" in busy.cells[0]["reason"]) == (["timed_out"], True)


def test_12_an_unsupported_energy_counter_is_null_with_its_reason(scripted):
    done = scripted("run", *named("fast"), *GPU, "--device", "cuda:1", env=STAND_IN_GPUS).ok()
    energy = done.cells[0]["readings"]["energy"]["gpu"]
    assert (energy["joules_per_sample"], energy["samples_per_s_per_watt"]) == (None, None)
    assert "No GPU energy: NVML answers: Not Supported." in done.markdown
