"""What a case's cells cost besides their passes: time to start, memory, energy and money."""

from collections.abc import Callable, Iterator

from orchestrator.domain.readings import Readings, Source
from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Block, Columns, Table, without_empty
from orchestrator.report.figures import number
from orchestrator.report.gpu_state import gpu_state
from orchestrator.report.task_report import report_of

Column = Callable[[CellSummary, Readings], float | None]


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def per_unit(cell: CellSummary, per_sample: float | None, factor: float = 1) -> float | None:
    """Turns a cost of a sample into that of the task's own unit, such as a token."""
    return _scaled(per_sample, factor / report_of(cell).cost_unit(cell)[1])


def unit_name(cell: CellSummary) -> str:
    return report_of(cell).cost_unit(cell)[0]


def _millijoules(source: Source) -> Column:
    return lambda cell, read: per_unit(cell, read.energy[source].joules_per_sample, 1000)


def _per_watt(source: Source) -> Column:
    return lambda cell, read: _scaled(
        read.energy[source].samples_per_s_per_watt, report_of(cell).cost_unit(cell)[1]
    )


def _money_header(cell: CellSummary) -> str:
    return "cost/million" if unit_name(cell) == "sample" else f"cost/M {unit_name(cell)}s"


def money_column(cells: list[CellSummary]) -> Columns:
    costs = [number(per_unit(cell, cell.cost_per_million)) for cell in cells]
    return {_money_header(cells[0]): costs}


# In a header, {unit} is the task's unit of cost, and {money} is the header of its price.
_COLUMNS: dict[str, Column] = {
    "start-up s": lambda cell, _: cell.startup_s,
    "compile s": lambda cell, _: cell.compile_s,
    "first pass ms": lambda cell, _: _scaled(cell.first_pass_s, 1000),
    "peak RAM MB": lambda _, read: _scaled(read.peak_host_memory_bytes, 1e-6),
    "GPU MB": lambda _, read: _scaled(read.peak_gpu_memory_bytes, 1e-6),
    "worker's GPU MB": lambda _, read: _scaled(read.peak_worker_gpu_memory_bytes, 1e-6),
    "GPU mJ/{unit}": _millijoules("gpu"),
    "{unit}s/s/GPU W": _per_watt("gpu"),
    "CPU mJ/{unit}": _millijoules("cpu"),
    "{unit}s/s/CPU W": _per_watt("cpu"),
    "{money}": lambda cell, _: per_unit(cell, cell.cost_per_million),
    "CPU busy %": lambda _, read: _scaled(read.cpu_utilisation, 100),
    "CPU MHz": lambda _, read: read.cpu_clock_mhz,
    "CPU °C": lambda _, read: read.cpu_temperature_c,
}


def costs_table(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[Block]:
    """A table of the costs that were measured, and then one of the GPU's state."""
    measured = [(cell, cell.readings) for cell in cells if cell.readings]
    words = {"unit": unit_name(cells[0]), "money": _money_header(cells[0])} if cells else {}
    columns = without_empty(
        {
            header.format(**words): [number(column(cell, readings)) for cell, readings in measured]
            for header, column in _COLUMNS.items()
            if measured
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
