"""Finds a framework's fastest path for one case, with as few launches and turns as that takes."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from time import monotonic

from orchestrator.analysis import tuning
from orchestrator.domain.progress import Step
from orchestrator.domain.records import TunedCandidate, TuningResult
from orchestrator.domain.run import Run
from orchestrator.domain.work import CellError, Status
from orchestrator.measure.load import LoadWatch
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.rounds import start_together
from orchestrator.measure.runner import Runner
from orchestrator.monitor.watch import Monitor

# The most turns of a candidate in its first launch, and in the second that the close ones get.
_FIRST_TURNS, _SECOND_TURNS = 8, 16
# Even candidates that look equal get this many turns in their second launch.
_FEWEST_SECOND_TURNS = 4
_TURNS_BETWEEN_LOAD_SAMPLES = 4
_TURNS_BEFORE_SKIPPING = 2


@dataclass(frozen=True)
class TuningRules:
    budget_s: float
    # Whether candidates stay resident and take turns. If not, each is gone before the next starts.
    alternate: bool
    # How many may set up at the same time, where they alternate.
    side_by_side: int
    # Whether variants are started even where they seem unable to win.
    tries_all: bool


class Tuning:
    """One search. It screens every candidate, then launches the close ones a second time."""

    def __init__(
        self,
        entry: PreparedCell,
        on_path: Callable[[PreparedCell, str], PreparedCell],
        rules: TuningRules,
        logs: Path,
        monitor: Monitor | None,
    ) -> None:
        self._entry = replace(entry, pace=replace(entry.pace, latency_budget=0))
        self._on_path = on_path
        self._rules = rules
        self._logs = logs
        self._monitor = monitor
        self._load = LoadWatch(monitor)
        self._paths = entry.framework.candidates_for(entry.cell.case, entry.fixture.model)
        self._launches: dict[str, list[Runner]] = {}
        self._skipped: dict[str, str] = {}
        self._beaten: set[str] = set()
        # The number of turns that each candidate took before the variants started. Comparisons
        # leave those out, because the variants have no turns to pair with them.
        self._early_turns: dict[str, int] = {}
        self._open_runners = ExitStack()
        self._step = Step("")
        self._began = monotonic()

    def run(self, step: Step) -> TuningResult:
        self._step = step
        with self._open_runners:
            self._screen()
            close = self._contending()
            if len(close) > 1 and self._left_s > 0:
                self._step.detail = f"a second look at {', '.join(close)}"
                self._time_again(close)
        looked_once = [path for path in close if len(self._launches[path]) == 1]
        return self._outcome(lacks_second_look=len(close) > 1 and bool(looked_once))

    @property
    def _left_s(self) -> float:
        return self._rules.budget_s - (monotonic() - self._began)

    def _working(self) -> list[str]:
        """The candidates that have started and have not failed."""
        return [
            path
            for path, runners in self._launches.items()
            if runners and all(runner.run.status == Status.OK for runner in runners)
        ]

    def _contending(self) -> list[str]:
        """The working candidates that are not beaten.

        If all of those have failed their final output check, the beaten ones count again.
        """
        working = self._working()
        return [path for path in working if path not in self._beaten] or working

    def _times(self, paths: Sequence[str]) -> dict[str, list[float]]:
        times = {
            path: [seconds for runner in self._launches[path] for seconds in runner.turn_pass_s]
            for path in paths
        }
        in_step = {path: turns[self._early_turns.get(path, 0) :] for path, turns in times.items()}
        return {path: seconds for path, seconds in in_step.items() if seconds}

    def _screen(self) -> None:
        specs = self._entry.framework.paths
        variants = [path for path in self._paths if specs[path].variant_of in self._paths]
        waiting = [path for path in self._paths if path not in variants]
        # The budget counts only once there is a candidate to fall back on.
        while waiting and not self._working():
            self._start([waiting.pop(0)])
        self._start(waiting)
        if variants and not self._rules.tries_all:
            self._take_early_turns()
            self._skip_hopeless(variants)
        for_now = [path for path in variants if path not in self._skipped]
        while for_now and not self._working():
            self._start([for_now.pop(0)])
        self._start(for_now)
        if self._rules.alternate:
            self._step.detail = "timing"
            self._time(self._working(), relaunched=False)

    def _take_early_turns(self) -> None:
        """Times the base paths in alternation, to decide which variants to skip.

        Warm-up times would not do. Warm-ups run one after another, so a brief load on the machine
        could make the best path look slow.
        """
        runners = {path: self._launches[path][0] for path in self._working()}
        if self._rules.alternate and len(runners) > 1:
            for runner in [*runners.values()] * _TURNS_BEFORE_SKIPPING:
                runner.take_turn(len(runners))
            self._early_turns = dict.fromkeys(runners, _TURNS_BEFORE_SKIPPING)

    def _skip_hopeless(self, variants: Sequence[str]) -> None:
        case, model = self._entry.cell.case, self._entry.fixture.model
        is_layered = not (model.format or model.is_network)
        savings_known = case.device_kind == "cpu" and bool(case.image_size) and is_layered
        pass_s = {path: self._launches[path][0].pass_s for path in self._working()}
        for path in variants:
            spec = self._entry.framework.paths[path]
            if reason := tuning.reason_to_skip(spec, pass_s, savings_known):
                self._skipped[path] = reason

    def _time_again(self, close: list[str]) -> None:
        # Backwards, so that the candidate that went first on a cool device now goes last.
        self._start(close[::-1], relaunched=True)
        if self._rules.alternate:
            self._time(close, relaunched=True)

    def _start(self, paths: Sequence[str], relaunched: bool = False) -> None:
        """Where candidates do not alternate, each is also timed and ended here."""
        size = self._rules.side_by_side if self._rules.alternate else 1
        for first in range(0, len(paths), size):
            group, left_s = paths[first : first + size], self._left_s
            is_limited = bool(self._working()) and left_s < self._entry.timeout
            if is_limited and left_s <= 0:
                return
            if not relaunched:
                self._step.detail = f"starting {', '.join(group)}"
            runners = [self._new_runner(path) for path in group]
            able = [runner for runner in runners if runner.run.status == Status.OK]
            start_together(able, left_s if is_limited else None)
            for path, runner in zip(group, runners, strict=True):
                # A candidate that the budget cut short counts as untried, not as failed.
                if not (is_limited and runner.run.status == Status.TIMED_OUT):
                    self._launches.setdefault(path, []).append(runner)
            if not self._rules.alternate:
                self._time(group, relaunched)

    def _new_runner(self, path: str) -> Runner:
        cell, suffix = self._entry.cell, "-again" if path in self._launches else ""
        log, run = self._logs / f"{cell.id}-race-{path}{suffix}.log", Run(cell=cell.id, round=0)
        try:
            entry = self._on_path(self._entry, path)
        except CellError as error:
            run.status, run.reason, run.outside = error.status, error.reason, error.outside
            entry = self._entry
        runner = Runner(entry, run, log, self._rules.alternate, self._monitor)
        self._open_runners.callback(runner.close)
        return runner

    def _time(self, paths: Sequence[str], relaunched: bool) -> None:
        """Gives the started candidates turns, until each is beaten, has won or has had enough."""
        latest = {path: self._launches[path][-1] for path in paths if path in self._launches}
        runners = {path: runner for path, runner in latest.items() if runner.is_resident}
        most = _SECOND_TURNS if relaunched and self._rules.alternate else _FIRST_TURNS
        for turn in count(1):
            timed = [runner for runner in runners.values() if runner.is_resident]
            if self._rules.alternate and turn % _TURNS_BETWEEN_LOAD_SAMPLES == 1:
                self._load.sample()
            for runner in timed:
                runner.take_turn(len(timed))
            # In sequence, a second launch runs alone and has no paired times, so no candidate is
            # dropped during it.
            if not relaunched or (self._rules.alternate and turn >= _FEWEST_SECOND_TURNS):
                self._drop_beaten(runners, relaunched)
            rivals = [path for path, runner in runners.items() if runner.is_resident]
            # In sequence, a lone candidate keeps running, since later ones are compared with it.
            has_won = self._rules.alternate and len(rivals) == 1
            if not rivals or has_won or turn == most or not self._rules.budget_s:
                break
        for runner in runners.values():
            runner.finish()
        self._load.sample()

    def _drop_beaten(self, runners: dict[str, Runner], relaunched: bool) -> None:
        times = self._times(self._contending())
        if not times:
            return
        close = tuning.still_close(times, relaunched)
        # In sequence, the candidates that have ended are judged once this one has caught up.
        has_caught_up = len(set(map(len, times.values()))) == 1
        for path in times.keys() - set(close):
            if path in runners or has_caught_up:
                self._beaten.add(path)
        for path in runners.keys() & self._beaten:
            runners[path].finish()

    def _outcome(self, lacks_second_look: bool) -> TuningResult:
        runs = [runner.run for runners in self._launches.values() for runner in runners]
        # After an outside fault, the winner would be whichever candidate the fault happened to
        # miss, so the whole search is abandoned.
        if spoilt := next((run for run in runs if run.outside), None):
            raise CellError(spoilt.status, f"tuning was broken off: {spoilt.reason}", True)
        times = self._times(self._working())
        winner = tuning.leader(self._times(self._contending())) if times else None
        pass_s = tuning.pass_times(times, winner) if winner else {}
        return TuningResult(
            winner=winner,
            budget_s=self._rules.budget_s,
            seconds=monotonic() - self._began,
            entrants=[self._entrant(path, pass_s.get(path)) for path in self._paths],
            load=self._load.finding([run for run in runs if run.status == Status.OK]),
            lacks_second_look=lacks_second_look,
        )

    def _entrant(self, path: str, pass_s: float | None) -> TunedCandidate:
        if not (runners := self._launches.get(path)):
            reason = self._skipped.get(path)
            return TunedCandidate(path=path, status=None, reason=reason, skipped=reason is not None)
        # A candidate is launched again only if its first launch passed.
        last = runners[-1].run
        return TunedCandidate(
            path=path,
            status=last.status,
            reason=last.reason,
            mismatch=last.mismatch,
            pass_s=pass_s,
            launches=len(runners),
            turns=sum(len(runner.turn_pass_s) for runner in runners),
        )
