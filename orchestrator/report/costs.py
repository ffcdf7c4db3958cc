"""What a case's cells cost besides their passes: time to start, memory, energy and money."""

from collections.abc import Callable, Iterator

from orchestrator.domain.readings import Readings, Source
from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Block, Table, without_empty
from orchestrator.report.figures import number
from orchestrator.report.gpu_state import gpu_state

Column = Callable[[CellSummary, Readings], float | None]


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


_COLUMNS: dict[str, Column] = {
    "start-up s": lambda cell, _: cell.startup_s,
    "compile s": lambda cell, _: cell.compile_s,
    "first pass ms": lambda cell, _: _scaled(cell.first_pass_s, 1000),
    "peak RAM MB": lambda _, read: _scaled(read.peak_host_memory_bytes, 1e-6),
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
    """A table of the costs that were measured, and then one of the GPU's state."""
    measured = [(cell, cell.readings) for cell in cells if cell.readings]
    columns = without_empty(
        {
            header: [number(column(cell, readings)) for cell, readings in measured]
            for header, column in _COLUMNS.items()
        }
    )
    if columns:
        names = [labels[cell.id] for cell, _ in measured]
        yield Table.of({"contender": names} | columns, ("contender",))
    yield from gpu_state({labels[cell.id]: readings for cell, readings in measured})


def _energy_notes(source: Source, all_readings: list[Readings]) -> Iterator[str]:
    # Few machines let a CPU's energy be read, so it is missed only where another cell has it.
    is_expected = source == "gpu" or any(
        readings.energy[source].joules_per_sample for readings in all_readings
    )
    for energy in (readings.energy[source] for readings in all_readings):
        if not energy.reason:
            yield f"{source.upper()} energy covers {energy.covers}."
        elif is_expected:
            yield f"No {source.upper()} energy: {energy.reason}."


def energy_notes(cells: list[CellSummary]) -> list[str]:
    """Say what each energy figure covers, or why one that a reader would expect is missing."""
    on_gpus = [cell.readings for cell in cells if cell.readings and cell.device_kind == "cuda"]
    on_any_device = [cell.readings for cell in cells if cell.readings]
    notes = [*_energy_notes("gpu", on_gpus), *_energy_notes("cpu", on_any_device)]
    return list(dict.fromkeys(notes))
