"""`make bench-scale`: planning and reporting 1,000 cells against 100, by the real commands.

The reported results are made up, at a default run's size: five runs a cell, each of 8 turns of 12
passes, with the monitor's readings.

Usage: python -m checks.scale_benchmark [ROUNDS]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from checks import made_up
from checks.targets import judge, tell
from orchestrator.domain.readings import Window
from orchestrator.store.results import ResultFolder
from workloads.probe import processor

SIZES = (100, 1000)
CONTENDERS = "pytorch:eager,pytorch:stock,tensorflow:eager,tensorflow:stock"
_READ = {"cpu_energy_j": 20, "cpu_utilisation": 1, "cpu_steal": 0, "swapped_pages": 0}


def _batches(cells: int) -> str:
    return ",".join(str(batch + 1) for batch in range(cells // 4))


def _result(cells: int, work: str) -> str:
    manifest, seeded = (
        made_up.manifest(frameworks=CONTENDERS, batch=_batches(cells)),
        random.Random(0),
    )
    folder = ResultFolder.create(work)
    folder.write("manifest.json", manifest)
    windows = [Window.model_validate({"seconds": 0.4, "passes": 13, "workers": 4} | _READ)] * 8
    for cell in manifest.plan.cells:
        for number in range(1, 6):
            turns = [[seeded.uniform(0.03, 0.04) for _ in range(12)] for _ in windows]
            folder.add_run(made_up.run(cell.id, number, turns, windows=windows))
    return str(folder.path)


def _cost(arguments: list[str]) -> tuple[float, float]:
    """Runs an `orchestrate` command, and returns its seconds and its peak memory in MB."""
    command, started = [sys.executable, "-m", "orchestrator", *arguments], time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"orchestrate {arguments[0]} failed.")
    return time.monotonic() - started, usage.ru_maxrss / 1000


def main(count: int, work: str) -> int:
    dry = ["run", "--dry-run", "--runtime", "local", "--frameworks", CONTENDERS, "--batch"]
    commands = {("planning", size): [*dry, _batches(size)] for size in SIZES}
    commands |= {("reporting", size): ["report", _result(size, work)] for size in SIZES}
    seconds, memory = defaultdict(list), defaultdict(list)
    for _ in range(count):
        for key, arguments in commands.items():
            took, peak = _cost(arguments)
            seconds[key].append(took)
            memory[key].append(peak)
    print(processor.facts()["cpu"])
    for key in commands:
        print(f"{key[0]} {key[1]}: {median(seconds[key]):.2f} s, {median(memory[key]):.0f} MB")
    met = [
        judge(f"{job}, {what}, 1,000 over 100", costs[job, 1000], costs[job, 100], most=10)
        for job in ("planning", "reporting")
        for what, costs in (("time", seconds), ("memory", memory))
    ]
    longest = max(seconds["reporting", 1000])
    met.append(tell(f"the longest report of 1,000: {longest:.1f} s", "< 15 s", longest < 15))
    page = Path(commands["reporting", 1000][1], "report.html").stat().st_size / 1e6
    met.append(tell(f"its page: {page:.1f} MB", "< 10 MB", page < 10))
    return int(not all(met))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 20, temporary))
