"""`make simulate`: how often 95% intervals cover a known ratio, on a simulated noisy machine.

Passes go through the real `CaseRuns`, stopping rule and summary. The machine has:
- drift: its speed wanders from turn to turn and never returns to a mean;
- heavy tails: each pass has Student's t noise, and one in twenty is held up by a Pareto time;
- an offset for each process, from a normal distribution or Student's with 3 degrees of freedom.

Usage: python -m checks.simulation [TRIALS]
"""

import itertools
import sys
from dataclasses import dataclass
from multiprocessing import Pool

import numpy as np

from checks import made_up
from checks.targets import tell
from orchestrator.analysis import stopping
from orchestrator.analysis.case_runs import CaseRuns
from orchestrator.analysis.summarize import summarize

LEAST_COVERAGE = 0.93
_TURNS, _PASSES = 8, 3
_ROUND_S = 15
_DRIFT_PER_TURN = 0.01
_PASS_NOISE = 0.02


@dataclass(frozen=True)
class Setting:
    flags: dict[str, str]
    # The standard deviation of the random offset in speed that each process has.
    offset: float
    heavy: bool
    schedule: str = "alternate"
    # The first contender's speed over the second's. Only --settle looks at the ratio itself.
    truth: float = 1.05

    def __str__(self) -> str:
        flags = " ".join(f"--{name.replace('_', '-')} {v}" for name, v in self.flags.items())
        tails = "t" if self.heavy else "normal"
        truth = f", a true ratio of {self.truth}" if "settle" in self.flags else ""
        return f"{flags}, {self.schedule}, {tails} offsets of {self.offset:.0%}{truth}"


def _round(random: np.random.Generator, setting: Setting, level: float) -> tuple[np.ndarray, float]:
    """Simulates one round.

    Returns the pass times, indexed by running order, turn and pass, and the level that the
    machine's drift has reached.
    """
    levels = level + random.normal(0, _DRIFT_PER_TURN, 2 * _TURNS).cumsum()
    alternates = setting.schedule == "alternate"
    met = levels.reshape(_TURNS, 2).T if alternates else levels.reshape(2, _TURNS)
    offsets = random.standard_t(3, 2) / 3**0.5 if setting.heavy else random.normal(size=2)
    shape = (2, _TURNS, _PASSES)
    noise = (_PASS_NOISE * random.standard_t(3, shape)).clip(-1, 1)
    logs = met[..., None] + setting.offset * offsets[:, None, None] + noise
    held_up = (random.random(shape) < 0.05) * random.pareto(1.5, shape).clip(max=1000)
    return 0.05 * np.exp(logs) * (1 + held_up), levels[-1]


def coverage(setting: Setting, trials: int) -> tuple[float, float]:
    """The share of trials whose interval contains the true ratio, and the mean round count."""
    random = np.random.default_rng(list(str(setting).encode()))
    manifest = made_up.manifest(None, **setting.flags)
    heat, options = manifest.plan.heats[0], manifest.options
    cells, share_s = [cell.id for cell in heat.cells], stopping.time_share_s(options, 0, 1)
    covered = rounds = 0
    for _ in range(trials):
        tally, runs, level, number = CaseRuns(heat), [], 0.0, 0
        while number := stopping.next_round(tally, cells, options, share_s, number) or 0:
            seconds, level = _round(random, setting, level)
            for cell, turns in zip(heat.order(number), seconds, strict=True):
                turns = turns * (1 if cell == cells[0] else setting.truth)
                runs.append(made_up.run(cell, number, turns.tolist(), started=0, ended=_ROUND_S))
                tally.add(runs[-1])
        low, high = summarize(manifest, runs).ratios[0].ci95 or (0, 0)
        covered += low <= setting.truth <= high
        rounds += tally.begun
    return covered / trials, rounds / trials


def settings() -> list[Setting]:
    until, tails = {"until": "2%"}, (False, True)
    return [
        *(
            Setting({"runs": runs}, 0.03, heavy, schedule)
            for runs, heavy, schedule in itertools.product(
                ("3", "5", "20"), tails, ("alternate", "sequential")
            )
        ),
        *(Setting(until, offset, heavy) for offset in (0.01, 0.02, 0.03, 0.04) for heavy in tails),
        Setting(until, 0.02, True, "sequential"),
        Setting(until | {"max_time": "5m"}, 0.03, False),
        *(
            Setting({"settle": "on"}, offset, False, truth=truth)
            for offset in (0.01, 0.02, 0.04)
            for truth in (1, 1.03, 1.05, 1.1, 1.2)
        ),
        *(Setting({"settle": "on"}, 0.02, True, truth=truth) for truth in (1, 1.05)),
        Setting({"settle": "on"}, 0.02, False, "sequential"),
        *(
            Setting({"settle": "on", "max_time": "10m"}, 0.04, False, truth=truth)
            for truth in (1, 1.03, 1.05, 1.1)
        ),
    ]


def main(trials: int) -> int:
    with Pool() as pool:
        found = pool.starmap(coverage, [(setting, trials) for setting in settings()], chunksize=1)
    for setting, (covered, rounds) in zip(settings(), found, strict=True):
        print(f"{setting}: {covered:.1%} covered, in {rounds:.1f} rounds")
    least = min(covered for covered, _ in found)
    what = f"The least coverage, of {trials} trials each: {least:.1%}"
    return int(not tell(what, f">= {LEAST_COVERAGE:.0%}", least >= LEAST_COVERAGE))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000))
