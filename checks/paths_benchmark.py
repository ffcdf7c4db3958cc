"""`make bench-paths`: best against stock, and stock against a bare script, in one alternating run.

Usage: python -m checks.paths_benchmark [ROUNDS]
"""

import shutil
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from checks.targets import judge
from orchestrator.analysis.summarize import pass_time
from orchestrator.app import request, run
from orchestrator.app.bench import open_bench
from orchestrator.domain.records import Run, Turn
from orchestrator.measure.measurement import Measurement
from orchestrator.measure.rounds import take_turns
from orchestrator.measure.runner import Entry, Runner
from orchestrator.plan.cells import rounds
from orchestrator.report.progress import ConsoleProgress
from orchestrator.runtimes.process import Mount
from orchestrator.store.results import ResultFolder

GAINS = {"pytorch": 1.25, "tensorflow": 4.0}


class BareRunner(Runner):
    """A bare script in a stock cell's environment, frozen and thawed as that cell's worker is."""

    def start(self, timeout: float | None = None) -> None:
        entry, script = self.entry, f"bare_{self.entry.framework.name}.py"
        shutil.copy(Path(__file__).parent / "bare" / script, self._out)
        launch = entry.launch(self._out, self._log)
        command = ["{python}", f"{{out}}/{script}", "stock", str(entry.threads)]
        mounts: dict[str, Mount] = {name: launch.mounts[name] for name in ("out", "cache")}
        self._process = entry.site.start(replace(launch, command=command, mounts=mounts))
        self._pass_s = self._ask("time", passes=4)["seconds"][-1]
        self._process.freeze()

    def take_turn(self) -> None:
        assert self._process
        self._wake(self._process)
        turn = self.entry.pace.turn(self._pass_s, thawed=True)
        seconds = self._ask("time", passes=turn["lead_in"] + turn["timings"])["seconds"]
        self.run.turns.append(Turn(depth=1, seconds=seconds[turn["lead_in"] :]))
        self._process.freeze()

    def finish(self) -> Run:
        self.close()
        return self.run


def _speeds(entries: dict[str, Entry], count: int, logs: Path) -> dict[str, list[float]]:
    speeds = defaultdict(list)
    with ConsoleProgress().step("Benchmark", count) as step:
        for number, order in enumerate(rounds(list(entries), count, "paths"), 1):
            with ExitStack() as started:
                runners = []
                for name in order:
                    kind = BareRunner if name.endswith(":bare") else Runner
                    runners.append(kind(entries[name], number, logs / f"{name}.log", shares=True))
                    started.callback(runners[-1].close)
                    runners[-1].start()
                for name, done in zip(order, take_turns(runners), strict=True):
                    if done.reason:
                        sys.exit(f"{name} is {done.status}: {done.reason}")
                    speeds[name].append(entries[name].cell.case.batch / pass_time(done))
            step.advance()
    return speeds


def main(count: int) -> int:
    names = [f"{framework}:{path}" for framework in GAINS for path in ("best", "stock")]
    asked = request.read({"frameworks": names, "device": "cpu", "run_seconds": "2"})
    with open_bench(asked, ConsoleProgress()) as bench:
        planned = bench.plan(bench.host())
        folder = ResultFolder.create(str(bench.workshop.scratch))
        manifest = run.new_manifest(bench, planned, folder)
        measurement = Measurement(manifest, folder, asked.catalog, bench.sites, run.fixtures(bench))
        sites = {cell: bench.sites.build(order) for cell, order in planned.orders.items()}
        ready = measurement.entries(planned.plan.heats[0], sites).values()
        entries = {entry.cell.contender.name: entry for entry in ready}
        entries |= {f"{framework}:bare": entries[f"{framework}:stock"] for framework in GAINS}
        speeds = _speeds(entries, count, folder.path / "logs")

    print(f"{planned.host.cpu}, {planned.plan.threads} threads, {manifest.runtime} runtime")
    for name, entry in sorted(entries.items()):
        print(f"{name} ({entry.path}): {median(speeds[name]):,.0f} samples/s")
    met = []
    for framework, gain in GAINS.items():
        best, stock, bare = (speeds[f"{framework}:{path}"] for path in ("best", "stock", "bare"))
        met.append(judge(f"{framework} best over stock", best, stock, least=gain))
        met.append(judge(f"{framework} stock over bare", stock, bare, least=0.97, most=1.03))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 20))
