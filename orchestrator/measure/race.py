"""`best`: a race between a framework's candidates, whose winner is remembered."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

from orchestrator.analysis.passes import pass_time
from orchestrator.domain.host import Host
from orchestrator.domain.records import Entrant, Race
from orchestrator.domain.run import Run
from orchestrator.domain.work import CellError, Status
from orchestrator.measure.conversions import converted
from orchestrator.measure.entry import Entry
from orchestrator.measure.rounds import take_turns
from orchestrator.measure.runner import Runner
from orchestrator.runtimes.runtime import Workshop
from orchestrator.store import shipped
from orchestrator.store.files import digest, folder_digest, write_atomically

_TURNS = 8
_GUESS_PER_CANDIDATE_S = 25


@dataclass(frozen=True)
class Races:
    workshop: Workshop
    host: Host
    budget_s: float
    logs: Path

    def _file(self, entry: Entry) -> Path:
        environment = entry.site.environment
        key = digest(
            self.host.machine,
            entry.gpus,
            entry.threads,
            entry.placements,
            [each and each.sha256 for each in (entry.fixture.model.file, entry.framework.folder)],
            entry.cell.case.model_dump(),
            entry.fixture.model.config,
            environment.model_dump(include={"runtime", "python", "packages", "library_sha256"}),
            folder_digest(shipped.workloads() / entry.framework.name),
        )
        return self.workshop.cache.root / "races" / f"{entry.framework.name}-{key[:16]}.json"

    def on_path(self, entry: Entry, path: str) -> Entry:
        """Ready to run by that path, with the model converted for it."""
        return converted(replace(entry, path=path), self.host.instruction_set, self.logs)

    def forget(self, entry: Entry) -> None:
        self._file(entry).unlink(missing_ok=True)

    def decide(self, entry: Entry, alternate: bool) -> Race:
        """A race that not every candidate finished is run again once a larger budget is given."""
        file = self._file(entry)
        try:
            race = Race.model_validate_json(file.read_bytes())
            whole = all(each.status in (Status.OK, Status.UNSUPPORTED) for each in race.entrants)
            if whole or race.budget_s >= self.budget_s:
                return race.model_copy(update={"cached": True})
        except (OSError, ValueError):
            pass
        race = self._run(entry, alternate)
        if race.winner:
            write_atomically(file, race.model_dump_json())
        return race

    def _run(self, entry: Entry, alternate: bool) -> Race:
        paths, turns = (
            entry.framework.candidates_for(entry.cell.case),
            _TURNS if self.budget_s else 1,
        )
        entry = replace(entry, pace=replace(entry.pace, turns=turns, latency_budget=0))
        guess = max(_GUESS_PER_CANDIDATE_S, min(self.budget_s, _GUESS_PER_CANDIDATE_S * len(paths)))
        title = f"Tuning {entry.cell.contender.name}"
        runners: dict[str, Runner] = {}
        started = monotonic()
        with self.workshop.progress.step(title, expected_s=guess) as step, ExitStack() as stack:
            for path in paths:
                left = self.budget_s - (monotonic() - started)
                # The budget counts only once there is a candidate to fall back on.
                covered = any(runner.run.status == Status.OK for runner in runners.values())
                if covered and left <= 0:
                    break
                step.detail = f"{path}, {len(runners) + 1} of {len(paths)}"
                log = self.logs / f"{entry.cell.id}-race-{path}.log"
                run = Run(cell=entry.cell.id, round=0)
                try:
                    runner = Runner(self.on_path(entry, path), run, log, shares=alternate)
                except CellError as error:
                    run.status, run.reason, run.outside = error.status, error.reason, error.outside
                    runners[path] = Runner(entry, run, log, shares=False)
                    continue
                stack.callback(runner.close)
                cut_short = covered and left < entry.timeout
                runner.start(left if cut_short else None)
                if cut_short and runner.run.status == Status.TIMED_OUT:
                    break
                runners[path] = runner
                if not alternate:
                    list(take_turns([runner]))
            if alternate:
                step.detail = "timing"
                list(take_turns(list(runners.values())))
        # Such a race would crown whichever candidate happened to be spared.
        if spoilt := next((each.run for each in runners.values() if each.run.outside), None):
            raise CellError(spoilt.status, f"the race was broken off: {spoilt.reason}", True)
        entrants = [
            _entrant(path, runners[path].run if path in runners else None) for path in paths
        ]
        times = {each.path: each.pass_s for each in entrants if each.pass_s}
        return Race(
            winner=min(times, key=times.__getitem__, default=None),
            budget_s=self.budget_s,
            seconds=monotonic() - started,
            entrants=entrants,
        )


def _entrant(path: str, run: Run | None) -> Entrant:
    if run is None:
        return Entrant(path=path, status=None)
    seconds = pass_time(run) if run.status == Status.OK else None
    return Entrant(path=path, status=run.status, reason=run.reason, pass_s=seconds)
