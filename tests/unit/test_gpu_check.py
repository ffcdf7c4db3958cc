"""The parts of `make gpu-check`, and its verdicts on made-up results."""

import pytest

from checks import gpu_parts
from checks.gpu_verdicts import Verdict, judge, succeeded
from orchestrator.analysis.evidence import Evidence
from orchestrator.domain.readings import Window
from orchestrator.domain.records import TunedCandidate, TuningResult
from orchestrator.domain.run import ReadBack
from orchestrator.domain.work import Status
from tests.unit.samples import CATALOG, manifest, runs

READINGS = {
    **{"gpu_memory_bytes": 10**9, "gpu_utilisation": 0.9, "gpu_temperature_c": 60},
    **{"gpu_clock_mhz": 2000, "gpu_memory_clock_mhz": 9000, "gpu_energy_j": 300},
}
STEADY = [100, 101, 99, 100, 100]


def on_gpu(**flags):
    return manifest(**{"device": "cuda", "precision": "fp32", "ceiling": "off"} | flags)


def gpu_runs(cell, speeds=STEADY, seconds=2, **read_back):
    seen = {"version": "1", "device": "cuda", "precision": "fp32", "threads": 4}
    seen |= {"path": cell.contender.path, "gpu_uuid": "GPU-a"} | read_back
    window = Window(seconds=seconds, passes=3, workers=1, **READINGS)
    return runs(cell, speeds, read_back=ReadBack(**seen), windows=[window])


def verdict(stored, measured, target=None):
    return judge(Evidence([(stored, measured)], None).summary, stored, measured, target)


def test_a_part_in_which_nothing_could_run_does_not_pass():
    stored = on_gpu(frameworks="pytorch:eager,opennn:stock")
    first, second = stored.setups.values()
    second.status, second.reason = Status.UNAVAILABLE, "it has no CUDA"
    partly = verdict(stored, gpu_runs(stored.plan.cells[0]))
    assert partly.outcome == "passed"
    assert partly.findings[0].endswith("was not run: it has no CUDA.")
    first.status, first.reason = Status.UNSUPPORTED, "too old"
    nothing = verdict(stored, [])
    assert nothing.outcome == "nothing ran"
    assert not succeeded([nothing])
    assert succeeded([nothing, partly])
    assert not succeeded([partly, Verdict("out of time")])


@pytest.mark.parametrize(
    ("flags", "read_back", "outcome"),
    [
        ({"frameworks": "opennn:stock", "task": "training"}, "stock-uncaptured", "passed"),
        ({"frameworks": "opennn:stock", "model": "bert-base"}, "stock-uncaptured", "passed"),
        ({"frameworks": "opennn:stock", "model": "bert-base"}, "eager", "failed"),
        ({"frameworks": "opennn:stock"}, "stock-uncaptured", "failed"),
        ({"frameworks": "pytorch:stock", "model": "bert-base"}, "stock-uncaptured", "failed"),
    ],
)
def test_only_what_opennn_cannot_capture_may_run_uncaptured(flags, read_back, outcome):
    stored = on_gpu(**flags)
    assert verdict(stored, gpu_runs(stored.plan.cells[0], path=read_back)).outcome == outcome


def test_a_broken_candidate_or_an_unnamed_gpu_fails_and_a_short_run_does_not():
    stored = on_gpu(frameworks="pytorch")
    (cell,) = stored.plan.cells
    assert verdict(stored, gpu_runs(cell, seconds=0.4)).outcome == "passed"
    assert "which GPU" in verdict(stored, gpu_runs(cell, gpu_uuid=None)).findings[0]
    entrants = [TunedCandidate(path="kernels-graph", status=Status.WRONG_OUTPUT, reason="NaN")]
    stored.setups[cell.id].race = TuningResult(
        winner="stock", budget_s=1, seconds=1, entrants=entrants
    )
    broken = verdict(stored, gpu_runs(cell))
    assert broken.outcome == "failed"
    assert "lost its candidate kernels-graph: NaN" in broken.findings[0]


@pytest.mark.parametrize("names", ["pytorch,pytorch:stock", "pytorch:stock,pytorch"])
@pytest.mark.parametrize(
    ("gain", "outcome"), [(1.4, "passed"), (1.25, "target undecided"), (0.8, "target missed")]
)
def test_the_gain_is_held_against_its_target_by_its_interval(names, gain, outcome):
    stored = on_gpu(frameworks=names)
    speeds = {"best": [speed * gain for speed in STEADY], "stock": [100] * 5}
    measured = [r for c in stored.plan.cells for r in gpu_runs(c, speeds[c.contender.path])]
    judged = verdict(stored, measured, 1.25)
    assert judged.outcome == outcome
    assert f"is {gain:.2f}x pytorch:stock in fp32, with a 95% interval of" in judged.findings[0]


def test_the_main_job_comes_first_and_every_cuda_path_is_in_some_part():
    frameworks = {name: f for name, f in CATALOG.frameworks.items() if "cuda" in f.precisions}
    parts = gpu_parts.parts(frameworks, "cuda")
    name, main = next(iter(parts.items()))
    assert (name, main.flags[1], main.limit_s) == ("main", "opennn,pytorch,tensorflow", 270)
    assert [parts[f"gain-{name}"].gain_target for name in ("fp32", "bf16")] == [1.25, 1.45]
    named = {contender for part in parts.values() for contender in part.flags[1].split(",")}
    for framework in frameworks.values():
        paths = (path for path, spec in framework.paths.items() if "cuda" in spec.devices)
        assert {f"{framework.name}:{path}" for path in paths} <= named
