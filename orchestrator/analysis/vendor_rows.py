"""Pairs each cell with the published row that it was run for, and says how their work differs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.analysis.cuts import settings
from orchestrator.domain.published import VendorRow, VendorTable
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Case, Cut


@dataclass(frozen=True)
class Difference:
    # The name of a field or a parameter of the case.
    name: str
    ours: object
    # What the table states or the suite assumes. None if the set-up has no such setting.
    theirs: object


@dataclass(frozen=True)
class RowMatch:
    cell: CellSummary
    # The cell's own case, or the one that --fit has replaced by it.
    asked: Case
    # Both are None for a case that no published row is about.
    table: VendorTable | None = None
    row: VendorRow | None = None

    @property
    def differences(self) -> list[Difference]:
        """What makes the cell's work another than the published one, or than the one asked for."""
        expected = settings(self.asked)
        if self.table and self.row:
            expected = {"model": self.row.model, "batch": self.row.batch}
            expected |= self.table.assumed | self.table.parameters
        return [
            Difference(name, value, expected.get(name))
            for name, value in settings(self.cell).items()
            if value != expected.get(name)
        ]


def _match(cell: CellSummary, asked: Case, tables: Sequence[VendorTable]) -> RowMatch:
    """The row with the case's batch. Failing that, the only row for its model and precision."""
    similar = [
        (table, row)
        for table in tables
        if (table.task, table.framework) == (asked.task, cell.framework)
        for row in table.rows
        if (row.model, row.precision) == (asked.model, asked.precision)
    ]
    candidates = [(table, row) for table, row in similar if row.is_of(asked)] or similar
    return RowMatch(cell, asked, *candidates[0]) if len(candidates) == 1 else RowMatch(cell, asked)


def matches(
    cells: Sequence[CellSummary], cuts: Sequence[Cut], tables: Sequence[VendorTable]
) -> Iterator[RowMatch]:
    """One for each cell and each case that it was run for, in the order of the cells."""
    for cell in cells:
        own_cuts = [cut for cut in cuts if cut.case == cell.case]
        replaced = [cut.asked for cut in own_cuts]
        if not own_cuts or any(cut.also_asked for cut in own_cuts):
            yield _match(cell, cell.case, tables)
        yield from (_match(cell, asked, tables) for asked in replaced)
