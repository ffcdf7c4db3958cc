"""A round: workers launched one after another, of which only one computes at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from orchestrator.domain.records import Run
from orchestrator.measure.runner import Entry, Runner


def take_turns(runners: Sequence[Runner]) -> Iterator[Run]:
    """Time started workers in alternation, then give each one's run as it ends."""
    for _ in range(runners[0].entry.pace.turns if runners else 0):
        for runner in runners:
            runner.take_turn()
    for runner in runners:
        yield runner.finish()


def run_round(
    entries: list[Entry], number: int, alternate: bool, logs: Path, tell: Callable[[str], None]
) -> Iterator[Run]:
    """The sequential schedule is the alternate one with groups of one."""
    for group in [entries] if alternate else [[entry] for entry in entries]:
        with ExitStack() as started:
            runners = []
            for entry in group:
                log = logs / f"{entry.cell.id}-r{number:03d}.log"
                runners.append(Runner(entry, number, log, shares=len(group) > 1))
                started.callback(runners[-1].close)
                tell(f"starting {entry.cell.contender.name}")
                runners[-1].start()
            tell("timing")
            yield from take_turns(runners)
