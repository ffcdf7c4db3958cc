"""A vendor's published table, beside the same figures as they were measured here."""

from collections.abc import Callable, Iterator

from orchestrator.domain.published import Quantity, VendorRow, VendorTable
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Block, Table
from orchestrator.report.figures import NONE, number


def _latency_ms(cell: CellSummary) -> float | None:
    metric = cell.metrics.get("mean_time_per_token")
    return metric.median if metric else None


def _tokens_per_s(cell: CellSummary) -> float | None:
    """Leaves out the prompt and counts no beams, unlike Fairlap's own tokens a second."""
    latency_ms = _latency_ms(cell)
    return 1000 * cell.instances * cell.batch / latency_ms if latency_ms else None


def _samples_per_s(cell: CellSummary) -> float | None:
    return cell.throughput.median


def _trained_tokens_per_s(cell: CellSummary) -> float | None:
    """Counts a pair of sentences once, as a batch size in tokens does."""
    return cell.throughput.median and cell.throughput.median * (cell.sequence_length or 1)


# Each quantity's unit, and its value for a measured cell.
_QUANTITIES: dict[Quantity, tuple[str, Callable[[CellSummary], float | None]]] = {
    "latency_ms": ("latency ms", _latency_ms),
    "tokens_per_s": ("tokens/s", _tokens_per_s),
    "sentences_per_s": ("sentences/s", _samples_per_s),
    "images_per_s": ("images/s", _samples_per_s),
    "volumes_per_s": ("volumes/s", _samples_per_s),
    "records_per_s": ("records/s", _samples_per_s),
    "utterances_per_s": ("utterances/s", _samples_per_s),
    "sequences_per_s": ("sequences/s", _samples_per_s),
    "trained_tokens_per_s": ("tokens/s", _trained_tokens_per_s),
}


def unit_of(quantity: Quantity) -> str:
    return _QUANTITIES[quantity][0]


def figure_of(cell: CellSummary, quantity: Quantity) -> str:
    """The cell's value by the vendor's definition, or its status if it has none."""
    return number(_QUANTITIES[quantity][1](cell)) if cell.status == Status.OK else str(cell.status)


def _measured_with(cell: CellSummary, table: VendorTable) -> str:
    """The contender, and whatever makes its work another than the published one."""
    changed = (
        f"{name.replace('_', ' ')} {value}"
        for name, value in cell.parameters
        if table.parameters.get(name) != value
    )
    return ", ".join([cell.contender, *changed])


def _figures(cell: CellSummary | None, row: VendorRow | None, quantity: Quantity) -> list[str]:
    measured = figure_of(cell, quantity) if cell else NONE
    # A published figure keeps all of its digits.
    return [measured, f"{row.figures[quantity]:g}" if row and quantity in row.figures else NONE]


def vendor_table(cells: list[CellSummary], source: str, table: VendorTable) -> Iterator[Block]:
    quantities = [name for name in _QUANTITIES if any(name in row.figures for row in table.rows)]

    def line(cell: CellSummary | None, row: VendorRow | None) -> list[str]:
        case = cell or row
        assert case
        measured_with = _measured_with(cell, table) if cell else NONE
        figures = (figure for name in quantities for figure in _figures(cell, row, name))
        return [case.model, case.precision, str(case.batch), measured_with, *figures]

    lines = []
    for row in table.rows:
        lines += [line(cell, row) for cell in cells if row.is_of(cell)] or [line(None, row)]
    lines += [line(cell, None) for cell in cells if not any(r.is_of(cell) for r in table.rows)]
    yield (
        f"Published by {source}, for {table.hardware}. They are not Fairlap's. {table.definitions}"
    )
    headers = [
        f"{origin} {unit_of(name)}" for name in quantities for origin in ("measured", "published")
    ]
    labels = ["model", "precision", "batch", "measured with"]
    yield Table([*labels, *headers], lines, ("model", "precision", "measured with"))
