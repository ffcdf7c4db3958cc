"""Programs that only time passes, frozen and thawed as a contender's worker is."""

from dataclasses import replace
from pathlib import Path

from orchestrator.domain.run import Run, Turn
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.runner import Runner
from orchestrator.store.files import folder_digest

BARE = Path(__file__).parent / "bare"


def running(entry: PreparedCell, command: list[str]) -> PreparedCell:
    """A copy of the cell that runs another command in the same environment, on the same job.

    In the command, `{contender}` stands for the folder checks/bare.
    """
    folder = {"shown": "", "path": BARE, "sha256": folder_digest(BARE)}
    framework = entry.framework.model_validate(
        entry.framework.model_dump() | {"command": command, "folder": folder}
    )
    return replace(entry, framework=framework)


def bare(entry: PreparedCell, script: str | None = None) -> PreparedCell:
    name = script or f"bare_{entry.framework.name}.py"
    return running(entry, ["{python}", f"{{contender}}/{name}"])


class Timer(Runner):
    """Drives a bare program, which replies `ready` and then answers `time` with pass times."""

    def __init__(self, entry: PreparedCell, run: Run, log: Path) -> None:
        super().__init__(entry, run, log, shares=True)
        # How many of the case's batches one of the program's passes is equivalent to.
        self._batches = 1.0
        self._pass_s = 0.0

    @property
    def turns(self) -> int:
        return self.entry.pace.turns_for(self._pass_s)

    def _time(self, passes: int) -> list[float]:
        seconds = self._workers.ask("time", passes=passes)[0]["seconds"]
        return [each / self._batches for each in seconds]

    def start(self, timeout: float | None = None) -> None:
        self.run.setup_s, (said,) = self._workers.start(self.entry.timeout)
        in_flight = said.get("in_flight", 1)
        self._pass_s = pass_s = min(self._time(4 * in_flight)) * in_flight
        self._turn = self.entry.pace.turn(pass_s, 0, said.get("lead_in", True), in_flight)
        if "flop" in said:
            self._batches = said["flop"] / self.entry.job()["flop"]
        self._rest()

    def take_turn(self, resident: int) -> None:
        self._wake()
        turn = self._turn
        if turn["lead_in"]:
            self._time(turn["lead_in"])
        self.run.turns.append(Turn(depth=1, seconds=self._time(turn["timings"] * turn["depth"])))
        self._rest()

    def finish(self) -> Run:
        self.close()
        return self.run
