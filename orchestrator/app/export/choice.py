"""Which cell to export."""

from orchestrator.analysis.quality import meets
from orchestrator.app.results import selection
from orchestrator.app.results.selection import StoredCell
from orchestrator.domain.errors import UsageError
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Status
from orchestrator.report.figures import number
from orchestrator.report.quality_section import quality_in_words
from orchestrator.report.text import listed
from orchestrator.store import shipped

# The frameworks that have a script under templates/.
ENGINES = ("onnxruntime", "openvino", "pytorch", "tensorflow")


def _obstacle(stored: StoredCell) -> str | None:
    cell = stored.summary
    if task_named(cell.task).loads_checkpoint:
        return f"it measures --task {cell.task}, for which Fairlap writes no script"
    if not task_named(cell.task).serves_requests:
        return f"it measures --task {cell.task}, and only a model that serves requests is exported"
    if cell.status != Status.OK or not cell.throughput.median:
        return f"it is {cell.status}, so it has no speed to take along"
    if (model := shipped.catalog().models.get(cell.model)) and not model.exportable:
        return f"{model.name} uses operators of Fairlap's own, so it cannot run without Fairlap"
    if cell.framework in ENGINES:
        return None
    if stored.manifest.contenders_sha256.get(cell.framework):
        return (
            f"{cell.framework} is a contender of your own, and only its adapter knows how to load "
            "the model; take that folder instead"
        )
    return f"Fairlap writes scripts only for {listed(list(ENGINES))}, and not for {cell.framework}"


def _missed_limits(stored: StoredCell) -> dict[str, str]:
    """The flags of the result's limits that the cell does not meet, each with its own figure."""
    cell, least, missed = stored.summary, stored.manifest.options.min_quality, {}
    if least and not meets(cell.quality, least):
        missed["--min-quality"] = quality_in_words(cell)
    p99 = cell.batch_ms.p99
    if stored.latency_budget and (p99 is None or p99 > 1000 * stored.latency_budget):
        missed["--latency-budget"] = f"its p99 is {number(p99)} ms" if p99 else "it has no p99"
    return missed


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
        advice = "Give another cell."
        if task_named(cells[0].summary.task).loads_checkpoint:
            advice = (
                "Load the model in that engine yourself; `orchestrate list` describes each path."
            )
        raise UsageError(f"cannot export {cells[0]}: {_obstacle(cells[0])}. {advice}")
    if len({stored.planned.case.work for stored in measured}) > 1:
        raise UsageError(
            "these cells do different work, so none of them is the winner. Choose with --cell "
            f"among: {selection.listed(measured)}."
        )
    return sorted(measured, key=_speed, reverse=True)


def winner(cells: list[StoredCell], wanted: str | None) -> tuple[StoredCell, list[str]]:
    """The fastest cell that matches --cell and is within the result's limits, with any warnings."""
    measured = _measured(selection.matching(cells, wanted))
    good_enough = [stored for stored in measured if not _missed_limits(stored)]
    if not good_enough and wanted is None:
        flags = sorted({flag for stored in measured for flag in _missed_limits(stored)})
        raise UsageError(
            f"no cell meets the result's {listed(flags)}. To export one all the same, name it "
            f"with --cell: {selection.listed(measured)}."
        )
    chosen = (good_enough or measured)[0]
    if obstacle := _obstacle(chosen):
        others = [stored for stored in measured if not _obstacle(stored)]
        advice = f" Name another with --cell: {selection.listed(others)}." if others else ""
        raise UsageError(f"cannot export {chosen}: {obstacle}.{advice}")
    return chosen, [
        f"This cell does not meet the result's {flag}: {figure}."
        for flag, figure in _missed_limits(chosen).items()
    ]
