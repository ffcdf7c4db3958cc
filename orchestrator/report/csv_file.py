"""summary.csv: one row a cell, with what was not measured left empty."""

import csv
import io
from typing import Any

from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.report.cases import case_groups
from orchestrator.report.text import printable

_PLAIN = (
    *("id", "contender", "framework", "version", "path", "path_used", "machine", "runtime"),
    *("model", "image_size", "task", "scenario", "device", "precision", "batch", "threads"),
    *("status", "reason", "runs", "output_error", "setup_s"),
)
_WORK = (
    *("axes", "layout", "instances", "cores_per_instance", "flop_per_s", "ceiling_share"),
    *("int8_share", "top1_agreement", "accuracy", "reference", "sequence_length", "inputs"),
    *("size", "transfer", "workers", "unit", "units_per_s", "update_error", "projected_epoch_s"),
    *("price_per_hour", "cost_per_million", "part", "gpu_uuid", "checked"),
)
_READINGS = (
    *("peak_host_memory_bytes", "peak_gpu_memory_bytes", "gpu_utilisation", "gpu_clock_mhz"),
    *("gpu_temperature_c", "cpu_utilisation", "cpu_clock_mhz", "cpu_temperature_c", "cpu_steal"),
)
# Columns that came later stand last, so that no earlier one moves.
_LATER_READINGS = (
    *("peak_worker_gpu_memory_bytes", "gpu_clock_min_mhz", "gpu_clock_max_mhz"),
    *("gpu_power_limit_w", "gpu_at_power_limit"),
)


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)


def _readings(cell: CellSummary) -> dict[str, Any]:
    read, row = cell.readings, {}
    for source in ("gpu", "cpu"):
        for name in ("joules_per_sample", "samples_per_s_per_watt"):
            row[f"{source}_{name}"] = getattr(read.energy[source], name) if read else None
    return row | {name: getattr(read, name, None) for name in _READINGS}


def _row(cell: CellSummary, to_first: float, gain: float | None, quick: bool) -> dict[str, Any]:
    low, high = cell.throughput.ci95 or (None, None)
    return {name: getattr(cell, name) for name in _PLAIN} | {
        "status": cell.status.value,
        "throughput_median": cell.throughput.median,
        "throughput_stdev": cell.throughput.stdev,
        "throughput_ci95_low": low,
        "throughput_ci95_high": high,
        **{f"batch_ms_{name}": value for name, value in cell.batch_ms},
        "ratio_to_first": to_first if cell.throughput.median else None,
        "gain_over_fp32": gain,
        "quick": quick,
        "warnings": "; ".join(cell.warnings),
        **{name: getattr(cell, name) for name in ("startup_s", "compile_s", "first_pass_s")},
        **_readings(cell),
        **{name: getattr(cell, name) for name in _WORK},
        **{name: getattr(cell.readings, name, None) for name in _LATER_READINGS},
        "device_batch_ms": cell.device_batch_ms,
        "libraries": "; ".join(f"{kind}: {name}" for kind, name in cell.libraries.items()),
    }


def rows(summary: Summary) -> list[dict[str, Any]]:
    # The first of a case's ratios to name a cell is the one with the case's first cell.
    to_first = {r.b: 1 / r.ratio for group in case_groups(summary) for r in reversed(group.ratios)}
    gains = {gain.a: gain.ratio for gain in summary.gains if gain.across == "precision"}
    return [_row(c, to_first.get(c.id, 1.0), gains.get(c.id), summary.quick) for c in summary.cells]


def render(summary: Summary) -> str:
    text, found = io.StringIO(), rows(summary)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(found[0]), *(map(_inert, row.values()) for row in found)])
    return text.getvalue()
