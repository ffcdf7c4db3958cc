"""Stored results with made-up timings, for the tests of what is made of them."""

import random
import zlib

from checks import made_up
from orchestrator.domain.readings import Window
from orchestrator.domain.records import TunedCandidate, TuningResult
from orchestrator.domain.run import ReadBack
from orchestrator.domain.work import Status
from orchestrator.store.results import ResultFolder
from tests.unit import samples

THREE = "opennn,pytorch,tensorflow"
HOSTILE = (
    '<script>document.title="taken"</script><img src=x onerror="alert(1)">'
    "</text></svg><style>*{display:none}</style>$\\frac{$ {{ 7*7 }} \x1b[31m \u202e &amp;"
)
_SPEEDS = {"opennn": 400, "pytorch": 900, "tensorflow": 700}
_TUNING = TuningResult(
    winner="inductor",
    budget_s=600,
    seconds=90,
    entrants=[
        TunedCandidate(path=path, status=Status.OK, pass_s=seconds)
        for path, seconds in (("inductor", 0.14), ("traced", 0.15), ("stock", 0.18))
    ],
)


def _run(cell, number, speed, version):
    case, seeded = cell.case, random.Random(f"{cell.id}{number}{speed}")
    on_gpu = case.device_kind == "cuda"
    seconds = (case.batch / 12 + 1.5 if on_gpu else case.batch + 4) / speed
    seconds *= seeded.uniform(0.98, 1.02)
    turns = [[seconds * seeded.lognormvariate(0, 0.03) for _ in range(8)] for _ in range(4)]
    read = {"passes": 8, "workers": 1, "cpu_energy_j": 60 * 8 * seconds}
    windows = [
        Window(
            seconds=max(1, sum(turn)),
            cpu_throttling=["thermal"] if index == number == 2 else [],
            **read,
        )
        for index, turn in enumerate(turns)
    ]
    seen = ReadBack(version=version, device=case.device, precision="fp32", threads=4, path="p")
    error = 1e-6 * (1 + zlib.crc32(cell.id.encode()) % 9)
    warm_up = [seconds * factor for factor in (2, 1.3, 1.1, 1, 1)]
    facts = {"warmup_s": warm_up, "windows": windows, "read_back": seen, "output_error": error}
    return made_up.run(cell.id, number, turns, **facts)


def measured(version="1.0", factor=1, **flags):
    manifest = samples.manifest(**{"frameworks": THREE} | flags)
    runs = []
    for cell in manifest.plan.cells:
        speed = factor * _SPEEDS[cell.contender.framework]
        runs += [_run(cell, number, speed, version) for number in range(1, 6)]
        if cell.contender.framework == "pytorch":
            manifest.setups[cell.id].race = _TUNING
    return manifest, runs


def troubled(words="the worker crashed"):
    """A result with failures, which has `words` wherever a user or a worker supplies text."""
    manifest, runs = measured(words, frameworks=f"{THREE},pytorch:eager,tensorflow:stock")
    first, second, third, *_ = manifest.plan.cells
    manifest.setups[first.id].status = Status.UNAVAILABLE
    manifest.setups[first.id].reason = words
    manifest.setups[second.id].warnings = [words]
    manifest.notes = [words]
    manifest.options = manifest.options.model_copy(update={"dataset": words})
    runs = [run for run in runs if run.cell != first.id]
    broken = next(run for run in runs if run.cell == third.id)
    broken.status, broken.reason = Status.WRONG_OUTPUT, words
    return manifest, runs


def store(results_dir, result):
    manifest, runs = result
    folder = ResultFolder.create(str(results_dir))
    manifest.id = folder.path.name
    manifest.created = (
        f"2026-12-{len(ResultFolder.stored(str(results_dir))) + 1:02d}T09:00:00+00:00"
    )
    folder.write("manifest.json", manifest)
    for run in runs:
        folder.add_run(run)
    return folder.path
