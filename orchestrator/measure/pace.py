"""How long a worker warms up and is timed. The same for every framework."""

import math
from dataclasses import dataclass, replace
from statistics import fmean, median

from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Case

# The length of a turn. It is short, so that a burst of load from another program affects all
# contenders of a round equally.
_TURN_S = 0.4
# A longer run gets longer turns, up to the limit below, before it gets more of them, because every
# switch between workers costs untimed time.
_USUAL_TURNS = 8
_LONGEST_TURN_S = 1.0
# For throughput, passes are queued until one synchronisation costs this share of a timing. A GPU's
# queue is filled for some time regardless, to hide the launch of its first kernel too.
_SYNC_SHARE = 0.01
_GPU_QUEUE_S = 0.02
_LONGEST_QUEUE_S = 2.0
# The first pass after a worker is unfrozen finds cold caches, so it is an untimed "lead-in". A pass
# that is longer than this needs none, because the effect is then negligible.
_LEAD_IN_UNDER_S = 0.25
_SETTLED_WITHIN = 0.05
_FEWEST_WINDOWS = 3
# A timing ends when the slowest stream does. Each stream gets at least this many passes, so that
# waiting for the slowest is a small part of the time.
_FEWEST_WAVES = 4
# A run needs this many passes to have a p99.
_PASSES_FOR_P99 = 200
_LOADER_TURN_S = 2.0


@dataclass(frozen=True)
class Pace:
    turns: int
    window_s: float
    warmup_cap_s: float
    queued: bool
    least_queue_s: float
    latency_budget: float = 0
    # The batches that a loader may have ready before it is asked.
    buffered: int = 0
    turn_s: float = _TURN_S
    # Whether a pass has timings within it, as a generation has one for each token.
    is_timed_within: bool = False

    @classmethod
    def of(cls, options: Options, case: Case) -> "Pace":
        task, gpu = task_named(case.task), case.device_kind == "cuda"
        buffered = task.buffered_batches(case)
        return cls(
            turns=math.ceil(options.run_seconds / (_LOADER_TURN_S if buffered else _TURN_S)),
            # A GPU's clocks take longer to rise than a CPU's caches to fill.
            window_s=0.5 if gpu else 0.2,
            warmup_cap_s=1.0 if options.quick else 10.0,
            queued=case.scenario == "throughput",
            least_queue_s=_GPU_QUEUE_S if gpu else 0,
            latency_budget=(options.latency_budget or 0) if task.serves_requests else 0,
            buffered=buffered,
            is_timed_within=task.loads_checkpoint,
        )

    def lasting(self, seconds: float) -> "Pace":
        """The same pace, for a run that is timed for this long."""
        if self.buffered:
            return replace(self, turns=math.ceil(seconds / _LOADER_TURN_S))
        turn_s = min(_LONGEST_TURN_S, max(_TURN_S, seconds / _USUAL_TURNS))
        return replace(self, turn_s=turn_s, turns=max(1, round(seconds / turn_s)))

    def turns_for(self, pass_s: float) -> int:
        """A pass that outlasts a turn counts for several, if it has timings within it."""
        if self.is_timed_within and pass_s > self.turn_s:
            return math.ceil(self.turns * self.turn_s / pass_s)
        return self.turns

    def pass_s(self, seconds: list[float]) -> float:
        """The time of a pass in one window of the warm-up.

        Most of a loader's batches may come at once, after one long wait, so it needs the mean.
        """
        return fmean(seconds) if self.buffered else median(seconds)

    def window_passes(self, pass_s: float) -> int:
        # A loader's window must outlast its prefetched batches, which arrive at once and say
        # nothing about its speed.
        most = 10 * self.buffered or 10_000
        return max(2 * self.buffered, min(most, math.ceil(self.window_s / pass_s)))

    @staticmethod
    def settled(windows: list[float]) -> bool:
        """Whether the last two windows' pass times agree."""
        return len(windows) > 1 and abs(windows[-1] / windows[-2] - 1) <= _SETTLED_WITHIN

    def gives_up(self, windows: list[float], spent_s: float) -> bool:
        return len(windows) >= _FEWEST_WINDOWS and spent_s >= self.warmup_cap_s

    def turn(
        self, pass_s: float, sync_s: float, thawed: bool, in_flight: int = 1, renewal_s: float = 0
    ) -> dict[str, int]:
        """The arguments of one `turn` command. `pass_s` includes a synchronisation.

        `renewal_s` is the untimed work before each pass of a worker that renews its input.
        """
        work_s = max(pass_s - sync_s, pass_s / 1000)
        needs_lead_in = thawed and pass_s < _LEAD_IN_UNDER_S
        queue_s = min(_LONGEST_QUEUE_S, max(self.least_queue_s, sync_s / _SYNC_SHARE))
        # A worker that renews its input waits for every pass, so it has no queue to fill.
        is_queued = self.queued and not renewal_s
        depth = min(100_000, max(1, math.ceil(queue_s / work_s))) if is_queued else 1
        if self.buffered:
            # The lead-in empties the prefetch buffers. The timing then covers whole waves, in each
            # of which every loader worker delivers one batch.
            wave = max(1, self.buffered // 2)
            waves = max(_FEWEST_WAVES, min(100_000 // wave, round(_LOADER_TURN_S / pass_s / wave)))
            return {"lead_in": self.buffered + wave, "timings": 1, "depth": wave * waves}
        if self.queued and in_flight > 1:
            # Every stream is kept busy for the whole turn, and all end together.
            depth = min(100_000, in_flight * max(_FEWEST_WAVES, round(self.turn_s / pass_s)))
            return {"lead_in": in_flight if needs_lead_in else 0, "timings": 1, "depth": depth}
        # A cell whose median is far over the budget needs no p99 to be ruled out.
        fewest = math.ceil(_PASSES_FOR_P99 / self.turns) if pass_s < 2 * self.latency_budget else 1
        timing_s = work_s * depth + sync_s + renewal_s
        return {
            "lead_in": 1 if needs_lead_in else 0,
            "timings": min(10_000, max(fewest, round(self.turn_s / timing_s))),
            "depth": depth,
        }
