"""`make bench-monitor`: a watched worker against an unwatched one, in one alternating run.

Without a GPU, the monitor polls the tests' stand-in for NVML beside the host's real sensors. That
shows what sampling costs, but not what a real driver's answers do.

Usage: python -m checks.monitor_benchmark [ROUNDS]
"""

import os
import sys
from contextlib import closing
from pathlib import Path

from checks import alternating
from checks.targets import judge
from orchestrator.domain.run import Run
from orchestrator.measure.runner import Runner
from orchestrator.monitor.watch import Monitor

CONTENDER = "pytorch:eager"


def main(count: int) -> int:
    with alternating.prepared(frameworks=CONTENDER, batch="16", runtime="local") as ready:
        bench, entry = ready.bench, ready.entries[CONTENDER]
        if not bench.host().gpus:
            os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent / "tests/stand_ins")
        gpu, log = bench.host().gpus[0], bench.workshop.scratch / "monitor.log"
        print(f"The monitor reads the host and {gpu.name}")
        watched_runs = []
        with closing(Monitor(bench.probe_site(), (gpu.uuid,), log)) as monitor:
            monitor.start()

            def watched(run: Run, log: Path) -> Runner:
                watched_runs.append(run)
                return Runner(entry, run, log, True, monitor)

            def unwatched(run: Run, log: Path) -> Runner:
                return Runner(entry, run, log, True)

            speeds = alternating.speeds(bench, {"on": watched, "off": unwatched}, count)
    if not all(run.windows and run.windows[-1].gpu_clock_mhz for run in watched_runs):
        sys.exit(f"The monitor did not read every run: {monitor.problem}")
    return int(not judge("watched over unwatched", speeds["on"], speeds["off"], 0.99, 1.01))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 20))
