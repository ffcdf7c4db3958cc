"""Sweeps: series of cases that differ only in their batch or input size."""

from collections.abc import Iterable, Mapping

from orchestrator.analysis.case_runs import CaseRuns
from orchestrator.domain.records import Setup
from orchestrator.domain.work import Case, Cell, Status

SWEPT = ("batch", "image_size", "sequence_length", "size")


def _is_smaller(case: Case, than: Case) -> bool:
    sizes = {name: getattr(than, name) for name in SWEPT}
    within = all((getattr(case, name) or 0) <= (size or 0) for name, size in sizes.items())
    return within and case != than and case.but(**sizes) == than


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
