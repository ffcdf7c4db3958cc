"""`best`: the path that tuning chose for a contender, remembered between runs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.domain.host import Host
from orchestrator.domain.records import TuningResult
from orchestrator.domain.work import Status
from orchestrator.measure.conversions import converted
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.tuning import Tuning, TuningRules
from orchestrator.monitor.watch import Monitor
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store import shipped
from orchestrator.store.files import digest, folder_digest, write_atomically

_GUESS_PER_CANDIDATE_S = 12
_SHORTEST_GUESS_S = 25


@dataclass(frozen=True)
class Tuner:
    workshop: Workspace
    host: Host
    budget_s: float
    logs: Path
    # The value of --tuning.
    mode: str = "auto"

    def _file(self, entry: PreparedCell) -> Path:
        environment = entry.site.environment
        key = digest(
            self.host.machine,
            entry.gpus,
            entry.threads,
            entry.placements,
            [
                files and files.sha256
                for files in (entry.fixture.model.file, entry.framework.folder)
            ],
            entry.cell.case.model_dump(),
            entry.fixture.model.config,
            environment.model_dump(include={"runtime", "python", "packages", "library_sha256"}),
            folder_digest(shipped.workloads() / entry.framework.name),
        )
        return self.workshop.cache.root / "races" / f"{entry.framework.name}-{key[:16]}.json"

    def on_path(self, entry: PreparedCell, path: str) -> PreparedCell:
        """Returns the cell set to that path, with its model converted for the path."""
        return converted(replace(entry, path=path), self.host.instruction_set, self.logs)

    def forget(self, entry: PreparedCell) -> None:
        self._file(entry).unlink(missing_ok=True)

    def _remembered(self, entry: PreparedCell) -> TuningResult | None:
        """The cached tuning result. An incomplete one is ignored if the budget is now larger."""
        with suppress(OSError, ValueError):
            race = TuningResult.model_validate_json(self._file(entry).read_bytes())
            is_whole = not race.lacks_second_look and all(
                entrant.skipped or entrant.status in (Status.OK, Status.UNSUPPORTED)
                for entrant in race.entrants
            )
            if is_whole or race.budget_s >= self.budget_s:
                return race.model_copy(update={"cached": True})
        return None

    def decide(
        self, entry: PreparedCell, alternate: bool, monitor: Monitor | None = None
    ) -> TuningResult:
        """Returns the cached tuning result, or tunes now.

        `monitor` tells whether the machine is busy. A choice made on a busy machine is not cached.
        """
        if self.mode == "auto" and (race := self._remembered(entry)):
            return race
        rules = TuningRules(self.budget_s, alternate, max(1, self.host.cores), self.mode == "full")
        candidates = len(entry.framework.candidates_for(entry.cell.case, entry.fixture.model))
        guess_s = max(_SHORTEST_GUESS_S, min(self.budget_s, _GUESS_PER_CANDIDATE_S * candidates))
        # With no budget nothing is compared, so no load could change the choice.
        watching = monitor if self.budget_s else None
        title = f"Tuning {entry.cell.contender.name}"
        with self.workshop.progress.step(title, expected_s=guess_s) as step:
            if watching:
                watching.start()
            race = Tuning(entry, self.on_path, rules, self.logs, watching).run(step)
        if race.winner and not race.load:
            write_atomically(self._file(entry), race.model_dump_json())
        return race


# Earlier names, which released programs may still import.
Races = Tuner
