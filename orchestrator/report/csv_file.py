"""summary.csv: one row a cell, with what was not measured left empty."""

import csv
import io
from typing import Any

from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.report.text import printable

_PLAIN = (
    *("id", "contender", "framework", "version", "path", "path_used", "machine", "runtime"),
    *("model", "image_size", "task", "scenario", "device", "precision", "batch", "threads"),
    *("status", "reason", "runs", "output_error", "setup_s"),
)


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)


def _row(cell: CellSummary, summary: Summary) -> dict[str, Any]:
    low, high = cell.throughput.ci95 or (None, None)
    gains = (g.ratio for g in summary.gains if (g.a, g.across) == (cell.id, "precision"))
    # The first of a case's ratios to name this cell is the one with the case's first cell.
    ratios = (1 / ratio.ratio for ratio in summary.ratios if ratio.b == cell.id)
    return {name: _inert(getattr(cell, name)) for name in _PLAIN} | {
        "throughput_median": cell.throughput.median,
        "throughput_stdev": cell.throughput.stdev,
        "throughput_ci95_low": low,
        "throughput_ci95_high": high,
        **{f"batch_ms_{name}": value for name, value in cell.batch_ms},
        "ratio_to_first": next(ratios, 1.0 if cell.throughput.median else None),
        "gain_over_fp32": next(gains, None),
        "quick": summary.quick,
        "warnings": _inert("; ".join(cell.warnings)),
    }


def render(summary: Summary) -> str:
    rows, text = [_row(cell, summary) for cell in summary.cells], io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
