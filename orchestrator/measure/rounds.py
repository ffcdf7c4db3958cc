"""A round: workers launched one after another, of which only one computes at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack

from orchestrator.domain.records import Run
from orchestrator.measure.runner import Runner


def take_turns(runners: Sequence[Runner]) -> Iterator[Run]:
    """Time started workers in alternation, then give each one's run as it ends."""
    for _ in range(runners[0].entry.pace.turns if runners else 0):
        for runner in runners:
            runner.take_turn(resident=sum(each.is_resident for each in runners))
    for runner in runners:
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
            tell("timing")
            yield from take_turns(group)
