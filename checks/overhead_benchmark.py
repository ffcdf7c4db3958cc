"""`make bench-overhead`: the seconds that Fairlap adds to a run, and the orchestrator's memory.

This times a whole run that is monitored and frozen between turns. It subtracts the warm-up, lead-in
and timed passes, and the time that a bare script outside any container needs to finish its first
pass. What remains is the cost of the launch, the output checks with their passes, the protocol and
the worker's removal.
"""

import resource
import sys
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from statistics import fmean, stdev
from time import monotonic

from scipy.special import stdtrit

from checks import alternating, timers
from checks.targets import tell
from orchestrator.analysis.passes import pass_time
from orchestrator.domain.run import Run
from orchestrator.measure.environments import PendingEnvironment
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.rounds import take_turns
from orchestrator.measure.runner import Runner
from orchestrator.measure.worker_group import WorkerGroup
from orchestrator.monitor.watch import Monitor

MOST_S, MOST_MB = 1.0, 300


def _beside_its_passes(entry: PreparedCell, monitor: Monitor) -> float:
    log, start = entry.workshop.scratch / "run.log", monotonic()
    with closing(Runner(entry, Run(cell="", round=1), log, True, monitor)) as runner:
        runner.start()
        list(take_turns([runner]))
    seconds, run = monotonic() - start, runner.run
    if run.reason:
        sys.exit(run.reason)
    timed = sum(turn.depth * len(turn.seconds) for turn in run.turns)
    lead_in_s = (sum(window.passes for window in run.windows) - timed) * pass_time(run)
    return seconds - sum(run.warmup_s) - sum(sum(turn.seconds) for turn in run.turns) - lead_in_s


def _bare_start(entry: PreparedCell) -> float:
    with closing(WorkerGroup(timers.bare(entry), entry.workshop.scratch / "bare.log")) as crew:
        return crew.start(entry.timeout)[0]


def main() -> int:
    count, _, flags = alternating.arguments(__doc__, frameworks="openvino:stock,pytorch:traced")
    added = defaultdict(list)
    with alternating.prepared(**flags) as ready:
        bench, outside = ready.bench, {}
        for name, entry in ready.entries.items():
            recipe = bench.cookbook.recipe(entry.framework, None, "cpu")
            outside[name] = replace(
                entry, site=bench.sites.build(PendingEnvironment(bench.local, recipe))
            )
        log = bench.workshop.scratch / "monitor.log"
        with closing(Monitor(bench.probe_site(), (), log)) as monitor:
            monitor.start()
            for _ in range(count):
                for name, entry in ready.entries.items():
                    added[name].append(
                        _beside_its_passes(entry, monitor) - _bare_start(outside[name])
                    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    met = [tell(f"the orchestrator's peak memory: {peak:.0f} MB", f"< {MOST_MB}", peak < MOST_MB)]
    for name, each in added.items():
        mean, half = fmean(each), stdtrit(count - 1, 0.975) * stdev(each) / count**0.5
        found = (
            f"{name}: {mean:.2f} s added ({mean - half:.2f} to {mean + half:.2f}), {count} rounds"
        )
        met.append(tell(found, f"<= {MOST_S:g}", mean + half <= MOST_S))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
