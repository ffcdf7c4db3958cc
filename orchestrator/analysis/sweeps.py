"""Sweeps: series of cases that differ only in their batch or in the size of their work."""

from collections.abc import Iterable, Mapping

from orchestrator.analysis.case_runs import CaseRuns
from orchestrator.domain.records import Setup
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import INPUT_LABEL, Case, Cell, Status

SWEPT = ("batch", "image_size", "sequence_length", "size")


def sizes(case: Case) -> dict[str, int]:
    """The values with which the case's work grows, by name. One that it lacks is 0."""
    names = (*SWEPT, *task_named(case.task).size_parameters)
    return {name: case.value_of(name) or 0 for name in names}


def _without_sizes(case: Case) -> Case:
    for name in (*sizes(case), INPUT_LABEL):
        case = case.without(name)
    return case


def _is_smaller(case: Case, than: Case) -> bool:
    if case == than or _without_sizes(case) != _without_sizes(than):
        return False
    return all(size <= sizes(than)[name] for name, size in sizes(case).items())


def ran_out_before(
    cell: Cell, tallies: Iterable[CaseRuns], setups: Mapping[str, Setup]
) -> Case | None:
    """A smaller case of the same work on which this contender ran out of memory, if any."""
    for case_runs in tallies:
        for other in (c for c in case_runs.heat.cells if c.contender == cell.contender):
            statuses = [
                setups[other.id].status,
                *(run.status for run in case_runs.counted(other.id)),
            ]
            if Status.OUT_OF_MEMORY in statuses and _is_smaller(other.case, cell.case):
                return other.case
    return None
