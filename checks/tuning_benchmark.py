"""`make bench-tuning`: how often tuning picks a path within 3% of the fastest candidate.

Each framework is tuned afresh ten times. Then all its candidates alternate for the given rounds,
which tells how good each choice was.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, median

from checks import alternating
from checks.targets import WITHIN_3_PERCENT, Outcome, outcome, tell_outcome
from orchestrator.analysis.statistics import paired_ratio
from orchestrator.measure.runner import Runner
from orchestrator.report.figures import factor

TRIES, LEAST_GOOD = 10, 9


def _overall(choices: Counter[Outcome]) -> Outcome:
    if choices["met"] >= LEAST_GOOD:
        return "met"
    return "MISSED" if choices["MISSED"] > TRIES - LEAST_GOOD else "inconclusive"


def main() -> int:
    count, launches, flags = alternating.arguments(
        __doc__, frameworks="pytorch,tensorflow", run_seconds="1.6"
    )
    met = []
    with alternating.prepared(**flags) as ready:
        tuner = replace(ready.preparation.races, mode="fresh")
        for name, entry in ready.entries.items():
            races = [tuner.decide(entry, alternate=True) for _ in range(TRIES)]
            makers: dict[str, alternating.MakeRunner] = {
                path: partial(Runner, ready.on_path(entry, path), shares=True)
                for path in entry.framework.candidates_for(entry.cell.case)
            }
            speeds = alternating.speeds(ready.bench, makers, count, launches)
            fastest = max(speeds, key=lambda path: geometric_mean(speeds[path]))
            picks = Counter(race.winner for race in races)
            choices: Counter[Outcome] = Counter({"MISSED": picks[None]})
            for path in makers:
                ratio = paired_ratio(speeds[path], speeds[fastest])
                shown = factor(ratio.value, ratio.interval())
                print(f"{name}:{path} over {fastest}: {shown}, picked {picks[path]} times")
                choices[outcome(ratio.interval() or (0, 1), WITHIN_3_PERCENT)] += picks[path]
            seconds = median(race.seconds for race in races)
            what = (
                f"{name}: {choices['met']} of {TRIES} choices within 3% and "
                f"{choices['inconclusive']} too close to tell, in a median of {seconds:.0f} s"
            )
            met.append(tell_outcome(what, f">= {LEAST_GOOD}", _overall(choices)))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
