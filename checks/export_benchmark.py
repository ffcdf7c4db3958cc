"""`make bench-export`: each engine's winner in a result, exported and installed in a fresh
environment, in alternation with Fairlap's worker."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from uv import find_uv_bin

from checks import alternating, timers
from checks.targets import judge, tell
from orchestrator.app.benchmark.rebuilding import RebuiltCell, rebuilt
from orchestrator.app.export import choice, command
from orchestrator.app.results import selection
from orchestrator.app.results.selection import StoredCell
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.runner import Runner
from orchestrator.report.progress import ConsoleProgress
from orchestrator.runtimes.runtime import WorkerEnvironment
from orchestrator.store.results import ResultFolder

LEAST = 0.95


def install(export: Path) -> Path:
    """Makes an environment with nothing but the export's requirements, and gives its Python."""
    python, uv = export / ".venv/bin/python", [find_uv_bin(), "--no-config", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, export / ".venv"], check=True)
    sync = ["pip", "sync", "--require-hashes", "--python", str(python)]
    subprocess.run([*uv, *sync, export / "requirements.txt"], check=True)
    return python


def _runs_alone(name: str, python: Path, export: Path, reported: float) -> bool:
    """Runs the script as its user would. Its speed is only shown, since nothing alternates."""
    done = subprocess.run([python, "-I", export / "run.py"], stdout=subprocess.PIPE, text=True)
    if speed := re.search(r"^([\d,.]+) samples/s", done.stdout, re.MULTILINE):
        ratio = float(speed[1].replace(",", "")) / reported
        print(f"{name}: the script alone gives {speed[0]}, {ratio:.3f} of the reported speed")
    return tell(f"{name}: in a fresh environment", "the same outputs", done.returncode == 0)


def _script(cell: RebuiltCell, python: Path, export: Path) -> PreparedCell:
    local, timer = cell.context.local, timers.bare(cell.prepared, "exported.py")
    variables = json.loads((export / "settings.json").read_bytes())["environment"]
    return replace(
        timer,
        framework=timer.framework.model_copy(update={"env": timer.framework.env | variables}),
        site=WorkerEnvironment("exported", local, local.described(str(python))),
        converted=export,
    )


def _meets_target(stored: StoredCell, result: str, given: argparse.Namespace) -> bool:
    name, progress = f"{stored.summary.framework}:{stored.measured_path}", ConsoleProgress()
    with tempfile.TemporaryDirectory(dir=given.scratch) as scratch:
        record, export = command.export(result, stored.summary.id, scratch, {}, progress)
        python = install(export)
        print(stored)
        is_same = _runs_alone(name, python, export, record.samples_per_s / record.case.instances)
        with rebuilt(stored, stored.measured_path, {}, progress) as cell:
            pace = cell.prepared.pace.lasting(given.run_seconds)
            cell = replace(cell, prepared=replace(cell.prepared, pace=pace))
            makers: dict[str, alternating.MakeRunner] = {
                "worker": partial(Runner, cell.prepared, shares=True),
                "script": partial(timers.Timer, _script(cell, python, export)),
            }
            speeds = alternating.speeds(cell.context, makers, given.rounds, given.launches)
    for kind, values in speeds.items():
        print(f"{name}, {kind}: {median(values):,.1f} samples/s")
    return (
        judge(f"{name}: script over worker", speeds["script"], speeds["worker"], LEAST) and is_same
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", nargs="?", default="latest")
    parser.add_argument("--cell", help="words that narrow the cells, as for `orchestrate export`")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--launches", type=int, help="fresh workers in all; default: every round")
    parser.add_argument("--run-seconds", type=float, default=0.8)
    parser.add_argument("--scratch", help="where the environments go; best on uv's cache's disk")
    given = parser.parse_args()
    folder = ResultFolder.find(given.result, "results")
    cells = selection.matching(selection.cells_of(folder), given.cell)
    engines = {cell.summary.framework for cell in cells if cell.summary.throughput.median}
    winners = [choice.winner(cells, name)[0] for name in choice.ENGINES if name in engines]
    met = [_meets_target(stored, str(folder), given) for stored in winners]
    return int(not (met and all(met)))


if __name__ == "__main__":
    sys.exit(main())
