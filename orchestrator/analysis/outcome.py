"""Whether a result counts as a success, for the exit code."""

from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import Plan, Status

_FAULTS = (Status.WRONG_OUTPUT, Status.FAILED, Status.TIMED_OUT)


def _ends_a_sweep(cell: CellSummary, measured: list[CellSummary]) -> bool:
    """Whether the same contender managed the same work at a smaller batch or image size."""
    return any(
        other.contender == cell.contender
        and getattr(other, swept) < getattr(cell, swept)
        and other.case.model_copy(update={swept: getattr(cell, swept)}) == cell.case
        for other in measured
        for swept in ("batch", "image_size")
    )


def succeeded(summary: Summary, plan: Plan) -> bool:
    measured = [cell for cell in summary.cells if cell.status == Status.OK]
    named = {cell.id for cell in plan.cells if cell.contender.named}
    return bool(measured) and not any(
        cell.status in _FAULTS
        or (cell.status == Status.UNAVAILABLE and cell.id in named)
        or (cell.status == Status.OUT_OF_MEMORY and not _ends_a_sweep(cell, measured))
        for cell in summary.cells
    )
