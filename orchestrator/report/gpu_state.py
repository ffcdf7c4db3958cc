"""The state of the GPU while each contender was timed: its load, clock, heat and power limit."""

from collections.abc import Callable, Iterator

from orchestrator.domain.readings import Readings
from orchestrator.report.blocks import Block, Table, without_empty
from orchestrator.report.figures import NONE, number

# A smaller gap between two contenders' mean clocks is shown in the table, but not remarked on.
_MATERIAL_GAP = 0.02


def _percent(share: float | None) -> str:
    return number(None if share is None else 100 * share)


def _clock_range(readings: Readings) -> str:
    lowest, highest = readings.gpu_clock_min_mhz, readings.gpu_clock_max_mhz
    return NONE if lowest is None or highest is None else f"{number(lowest)}-{number(highest)}"


_COLUMNS: dict[str, Callable[[Readings], str]] = {
    "GPU busy %": lambda readings: _percent(readings.gpu_utilisation),
    "GPU °C": lambda readings: number(readings.gpu_temperature_c),
    "power limit W": lambda readings: number(readings.gpu_power_limit_w),
    "at limit %": lambda readings: _percent(readings.gpu_at_power_limit),
    "GPU MHz": lambda readings: number(readings.gpu_clock_mhz),
    "MHz range": _clock_range,
}


def _clock_gaps(by_label: dict[str, Readings]) -> dict[str, float]:
    """How far each contender's mean clock was below the highest. Empty with nothing to compare."""
    clocks = {label: read.gpu_clock_mhz for label, read in by_label.items() if read.gpu_clock_mhz}
    if len(clocks) < 2:
        return {}
    return {label: 1 - clock / max(clocks.values()) for label, clock in clocks.items()}


def gpu_state(by_label: dict[str, Readings]) -> Iterator[Block]:
    """A table for one case's contenders. Empty columns are left out, so a CPU gets no table."""
    columns = {
        header: [column(readings) for readings in by_label.values()]
        for header, column in _COLUMNS.items()
    }
    gaps = _clock_gaps(by_label)
    columns["clock gap %"] = [
        f"{100 * gaps[label]:.1f}" if label in gaps else NONE for label in by_label
    ]
    if shown := without_empty(columns):
        yield Table.of({"contender": list(by_label)} | shown, ("contender",))
    if max(gaps.values(), default=0) >= _MATERIAL_GAP:
        highest, *_, lowest = sorted(gaps, key=gaps.__getitem__)
        yield (
            f"The GPU's mean clock was {gaps[lowest]:.1%} lower for {lowest} than for {highest}, "
            "and the speeds include that. To compare at one clock, lock it with nvidia-smi "
            "--lock-gpu-clocks."
        )
