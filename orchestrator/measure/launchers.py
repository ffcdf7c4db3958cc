"""Launchers, which decide how many worker processes one run has and how each is started."""

from dataclasses import replace
from typing import ClassVar

from orchestrator.domain.work import Placement
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.runtimes.process import Launch


class Launcher:
    """Starts one process, wherever the system puts it."""

    # What a message and a log's name call one of several processes.
    noun: ClassVar[str] = "process"

    def __init__(self, prepared: PreparedCell) -> None:
        self._prepared = prepared

    @classmethod
    def suits(cls, prepared: PreparedCell) -> bool:
        return True

    @property
    def placements(self) -> tuple[Placement | None, ...]:
        """For each process, the cores that it is pinned to, or None if it is not pinned."""
        return (None,)

    @property
    def first_wave(self) -> int:
        """How many processes start at once. The others start when those are ready."""
        return 1

    def launch(self, index: int, common: Launch) -> Launch:
        """Adapts the launch settings that all processes share to the process at `index`."""
        return common


class PinnedInstances(Launcher):
    """Starts independent copies of a worker, each on cores of its own.

    The first starts alone, and so fills the compilers' caches for the others.
    """

    noun = "instance"

    @classmethod
    def suits(cls, prepared: PreparedCell) -> bool:
        return bool(prepared.placements)

    @property
    def placements(self) -> tuple[Placement | None, ...]:
        return self._prepared.placements

    def launch(self, index: int, common: Launch) -> Launch:
        return replace(common, placement=self.placements[index])


# A cell uses the first launcher whose `suits` accepts it.
LAUNCHERS: tuple[type[Launcher], ...] = (PinnedInstances, Launcher)


def launcher_for(prepared: PreparedCell) -> Launcher:
    return next(kind for kind in LAUNCHERS if kind.suits(prepared))(prepared)
