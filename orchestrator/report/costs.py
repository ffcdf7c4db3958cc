"""What else a case's cells cost: time to start, memory and energy; and how the device stood."""

from collections.abc import Callable, Iterator

from orchestrator.domain.readings import Readings
from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Block, Table
from orchestrator.report.figures import NONE, number
from orchestrator.report.gpu_state import gpu_state

Column = Callable[[CellSummary, Readings], float | None]


def _scaled(value: float | None, by: float) -> float | None:
    return None if value is None else value * by


_COLUMNS: dict[str, Column] = {
    "start-up s": lambda cell, _: cell.startup_s,
    "compile s": lambda cell, _: cell.compile_s,
    "first pass ms": lambda cell, _: _scaled(cell.first_pass_s, 1000),
    "host MB": lambda _, read: _scaled(read.peak_host_memory_bytes, 1e-6),
    "GPU MB": lambda _, read: _scaled(read.peak_gpu_memory_bytes, 1e-6),
    "worker's GPU MB": lambda _, read: _scaled(read.peak_worker_gpu_memory_bytes, 1e-6),
    "GPU mJ/sample": lambda _, read: _scaled(read.energy["gpu"].joules_per_sample, 1000),
    "samples/s/GPU W": lambda _, read: read.energy["gpu"].samples_per_s_per_watt,
    "CPU mJ/sample": lambda _, read: _scaled(read.energy["cpu"].joules_per_sample, 1000),
    "samples/s/CPU W": lambda _, read: read.energy["cpu"].samples_per_s_per_watt,
    "cost/million": lambda cell, _: cell.cost_per_million,
    "CPU busy %": lambda _, read: _scaled(read.cpu_utilisation, 100),
    "CPU MHz": lambda _, read: read.cpu_clock_mhz,
    "CPU °C": lambda _, read: read.cpu_temperature_c,
}


def costs_table(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[Block]:
    """Only the columns that have a figure, and then the state of the GPU."""
    read = [(cell, cell.readings) for cell in cells if cell.readings]
    columns = {"contender": [labels[cell.id] for cell, _ in read]}
    for header, column in _COLUMNS.items():
        if set(figures := [number(column(*each)) for each in read]) - {NONE}:
            columns[header] = figures
    if len(columns) > 1:
        yield Table.of(columns, ("contender",))
    yield from gpu_state({labels[cell.id]: readings for cell, readings in read})


def energy_notes(cells: list[CellSummary]) -> list[str]:
    """What each energy figure covers, or why there is none."""
    notes = [
        f"No {source.upper()} energy: {energy.reason}."
        if energy.reason
        else f"{source.upper()} energy covers {energy.covers}."
        for cell in cells
        if cell.readings
        for source, energy in cell.readings.energy.items()
        if source == "cpu" or cell.device_kind == "cuda"
    ]
    return list(dict.fromkeys(notes))
