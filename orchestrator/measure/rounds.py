"""A round: workers launched one after another, of which only one computes at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack

from orchestrator.domain.run import Run
from orchestrator.measure.runner import Runner


def take_turns(runners: Sequence[Runner]) -> Iterator[Run]:
    """Time started workers in alternation. A run is given as soon as it ends, so that no
    interruption can lose a failure."""
    resident = [runner for runner in runners if runner.is_resident]
    for _ in range(resident[0].entry.pace.turns if resident else 0):
        for runner in tuple(resident):
            runner.take_turn(len(resident))
            if not runner.is_resident:
                resident.remove(runner)
                yield runner.finish()
    for runner in resident:
        yield runner.finish()


def run_round(
    runners: list[Runner], alternate: bool, tell: Callable[[str], None]
) -> Generator[Run]:
    """The sequential schedule is the alternate one with groups of one."""
    for group in [runners] if alternate else [[runner] for runner in runners]:
        with ExitStack() as started:
            for runner in group:
                started.callback(runner.close)
                tell(f"starting {runner.entry.cell.contender.name}")
                runner.start()
                if not runner.is_resident:
                    yield runner.finish()
            tell("timing")
            yield from take_turns(group)
