"""`make bench-paths`: best against stock, and stock against a bare script, in one alternating run.

Usage: python -m checks.paths_benchmark [ROUNDS]
"""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from checks import alternating
from checks.targets import judge
from orchestrator.domain.records import Run, Turn
from orchestrator.measure.runner import Runner
from orchestrator.runtimes.process import Mount

GAINS = {"pytorch": 1.25, "tensorflow": 4.0}


class BareRunner(Runner):
    """A bare script in a stock cell's environment, frozen and thawed as that cell's worker is."""

    def start(self, timeout: float | None = None) -> None:
        entry, script = self.entry, f"bare_{self.entry.framework.name}.py"
        self._out.mkdir()
        shutil.copy(Path(__file__).parent / "bare" / script, self._out)
        launch = entry.launch(self._out, self._log)
        command = ["{python}", f"{{out}}/{script}", "stock", str(entry.threads)]
        mounts: dict[str, Mount] = {name: launch.mounts[name] for name in ("out", "cache")}
        self._process = entry.site.start(replace(launch, command=command, mounts=mounts))
        self._turn = entry.pace.turn(self._ask("time", passes=4)["seconds"][-1], 0, thawed=True)
        self._process.freeze()

    def take_turn(self, resident: int) -> None:
        assert self._process
        self._wake(self._process)
        turn = self._turn
        seconds = self._ask("time", passes=turn["lead_in"] + turn["timings"])["seconds"]
        self.run.turns.append(Turn(depth=1, seconds=seconds[turn["lead_in"] :]))
        self._process.freeze()

    def finish(self) -> Run:
        self.close()
        return self.run


def main(count: int) -> int:
    names = [f"{framework}:{path}" for framework in GAINS for path in ("best", "stock")]
    with alternating.prepared(frameworks=names, run_seconds="2") as (bench, entries):
        entries |= {f"{framework}:bare": entries[f"{framework}:stock"] for framework in GAINS}
        makers: dict[str, alternating.MakeRunner] = {
            name: partial(BareRunner if name.endswith(":bare") else Runner, entry, shares=True)
            for name, entry in entries.items()
        }
        speeds = alternating.speeds(bench, makers, count)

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
