"""Which cell to export."""

from orchestrator.analysis.quality import meets
from orchestrator.app.results import selection
from orchestrator.app.results.selection import StoredCell
from orchestrator.domain.errors import UsageError
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Status
from orchestrator.report.quality_section import quality_in_words
from orchestrator.report.text import listed

# The frameworks that have a script under templates/.
ENGINES = ("onnxruntime", "openvino", "pytorch", "tensorflow")


def _obstacle(stored: StoredCell) -> str | None:
    cell = stored.summary
    if not task_named(cell.task).serves_requests:
        return f"it measures --task {cell.task}, and only a model that serves requests is exported"
    if cell.status != Status.OK or not cell.throughput.median:
        return f"it is {cell.status}, so it has no speed to take along"
    if cell.framework in ENGINES:
        return None
    if stored.manifest.contenders_sha256.get(cell.framework):
        return (
            f"{cell.framework} is a contender of your own, and only its adapter knows how to load "
            "the model; take that folder instead"
        )
    return f"Fairlap writes scripts only for {listed(list(ENGINES))}, and not for {cell.framework}"


def _meets_quality(stored: StoredCell) -> bool:
    least = stored.manifest.options.min_quality
    return not least or meets(stored.summary.quality, least)


def _speed(stored: StoredCell) -> float:
    return stored.summary.throughput.median or 0


def _measured(cells: list[StoredCell]) -> list[StoredCell]:
    """The cells of one piece of work that have a speed, the fastest first."""
    measured = [
        stored
        for stored in cells
        if _speed(stored) and task_named(stored.summary.task).serves_requests
    ]
    if not measured:
        raise UsageError(f"cannot export {cells[0]}: {_obstacle(cells[0])}. Give another cell.")
    if len({stored.planned.case.work for stored in measured}) > 1:
        raise UsageError(
            "these cells do different work, so none of them is the winner. Choose with --cell "
            f"among: {selection.listed(measured)}."
        )
    return sorted(measured, key=_speed, reverse=True)


def winner(cells: list[StoredCell], wanted: str | None) -> tuple[StoredCell, list[str]]:
    """The fastest cell that matches --cell and meets --min-quality, and notes on that choice."""
    measured = _measured(selection.matching(cells, wanted))
    good_enough, notes = list(filter(_meets_quality, measured)), []
    if not good_enough and wanted is None:
        raise UsageError(
            "no cell meets the result's --min-quality. To export one all the same, name it with "
            f"--cell: {selection.listed(measured)}."
        )
    chosen = (good_enough or measured)[0]
    if obstacle := _obstacle(chosen):
        others = [stored for stored in measured if not _obstacle(stored)]
        advice = f" Name another with --cell: {selection.listed(others)}." if others else ""
        raise UsageError(f"cannot export {chosen}: {obstacle}.{advice}")
    if not good_enough:
        quality = quality_in_words(chosen.summary)
        notes.append(f"This cell does not meet the result's --min-quality: {quality}.")
    return chosen, notes
