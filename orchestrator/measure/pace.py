"""How long a worker warms up and is timed. The same for every framework."""

import math
from dataclasses import dataclass

from orchestrator.domain.options import Options
from orchestrator.domain.work import Case

# Short enough that a neighbour's burst falls on every contender of a round alike.
_TURN_S = 0.4
# A GPU's queue is filled for about this long, so that one synchronisation costs next to nothing.
_QUEUE_S = 0.02
# The first pass after a thaw meets cold caches. Past this length, that no longer shows.
_LEAD_IN_UNDER_S = 0.25
_SETTLED_WITHIN = 0.05
_FEWEST_WINDOWS = 3


@dataclass(frozen=True)
class Pace:
    turns: int
    window_s: float
    warmup_cap_s: float
    queued: bool

    @classmethod
    def of(cls, options: Options, case: Case) -> "Pace":
        gpu = case.device_kind == "cuda"
        return cls(
            turns=math.ceil(options.run_seconds / _TURN_S),
            # A GPU's clocks take longer to rise than a CPU's caches to fill.
            window_s=0.5 if gpu else 0.2,
            warmup_cap_s=1.0 if options.quick else 10.0,
            queued=gpu and case.scenario == "throughput",
        )

    def window_passes(self, pass_s: float) -> int:
        return min(10_000, math.ceil(self.window_s / pass_s))

    @staticmethod
    def settled(windows: list[float]) -> bool:
        """Whether the last two windows' pass times agree."""
        return len(windows) > 1 and abs(windows[-1] / windows[-2] - 1) <= _SETTLED_WITHIN

    def gives_up(self, windows: list[float], spent_s: float) -> bool:
        return len(windows) >= _FEWEST_WINDOWS and spent_s >= self.warmup_cap_s

    def turn(self, pass_s: float, thawed: bool) -> dict[str, int]:
        """The arguments of one `turn` command."""
        depth = math.ceil(_QUEUE_S / pass_s) if self.queued else 1
        return {
            "lead_in": int(thawed and pass_s < _LEAD_IN_UNDER_S),
            "timings": min(10_000, max(1, round(_TURN_S / (pass_s * depth)))),
            "depth": depth,
        }
