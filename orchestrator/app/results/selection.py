"""Finds the cells of a stored result that --cell names."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.app.results import reports
from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import Manifest, Setup
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import BEST, Cell
from orchestrator.report.text import first_few
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

_MOST_LISTED = 12


@dataclass(frozen=True)
class StoredCell:
    """A cell, with the result that measured it. In a merged result, that is one of its parts."""

    summary: CellSummary
    # The same cell in the plan of `manifest`, where a merged result's cell has another id.
    planned: Cell
    folder: ResultFolder
    manifest: Manifest
    # The runs of this cell that count.
    counted: list[Run]
    # In seconds. That of a merged result stands in for its parts' own.
    latency_budget: float | None

    @property
    def setup(self) -> Setup:
        return self.manifest.setups[self.planned.id]

    @property
    def measured_path(self) -> str:
        """The path that its workers were given, which may not be the one that they read back."""
        if self.setup.race and self.setup.race.winner:
            return self.setup.race.winner
        if self.summary.path != BEST:
            return self.summary.path
        # `best` is not tuned where it has one candidate.
        read_back = next((run.read_back for run in self.counted if run.read_back), None)
        return read_back.path if read_back else BEST

    def __str__(self) -> str:
        return f"{self.summary.id} ({self.planned.case})"


def cells_of(folder: ResultFolder) -> list[StoredCell]:
    evidence = reports.evidence(folder)
    planned = [
        (cell, part, manifest)
        for part, (manifest, _) in zip(folder.parts(), evidence.stored, strict=True)
        for cell in manifest.plan.cells
    ]
    return [
        StoredCell(detail.cell, *origin, detail.counted, evidence.summary.latency_budget)
        for detail, origin in zip(evidence.details.values(), planned, strict=True)
    ]


def listed(cells: Sequence[StoredCell]) -> str:
    return "; ".join(first_few([str(cell) for cell in cells], _MOST_LISTED))


def _words(cell: CellSummary, aliases: dict[str, list[str]]) -> set[str]:
    """All that --cell may call the cell."""
    frameworks = [cell.framework, *aliases.get(cell.framework, [])]
    paths = [f"{name}:{path}" for name in frameworks for path in (cell.path, cell.path_used)]
    means = [cell.precision, cell.device, cell.device_kind, f"batch={cell.batch}"]
    words = (cell.id, cell.contender, cell.model, *frameworks, *paths, *means)
    return {word.lower() for word in words}


def matching(cells: list[StoredCell], wanted: str | None) -> list[StoredCell]:
    """The cells that every one of the comma-separated words in `wanted` describes."""
    if wanted is None:
        return cells
    aliases = {name: framework.aliases for name, framework in shipped.catalog().frameworks.items()}
    words = {word.strip().lower() for word in wanted.split(",")}
    if matches := [cell for cell in cells if words <= _words(cell.summary, aliases)]:
        return matches
    raise UsageError(
        f"--cell: no cell matches {wanted[:100]!r}. Give a cell's id, or words that describe it, "
        f"as in openvino,int8,batch=8. The cells are: {listed(cells)}."
    )
