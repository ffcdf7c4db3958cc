"""For `make gpu-check`: whether the monitor's readings are what a real GPU at work could give."""

from collections.abc import Iterator

from orchestrator.domain.readings import Readings
from orchestrator.domain.summary import Summary

# Wide enough for any card, and narrow enough to show a wrong unit.
_PLAUSIBLE = {
    "watts": (5, 2000),
    "peak_gpu_memory_bytes": (5e7, 1e12),
    "gpu_utilisation": (0.01, 1),
    "gpu_clock_mhz": (100, 5000),
    "gpu_memory_clock_mhz": (100, 30_000),
    "gpu_temperature_c": (5, 115),
}
# These readings may be missing, but must be in range if present. A container or WSL2 may hide the
# first.
_PLAUSIBLE_IF_READ = {
    "peak_worker_gpu_memory_bytes": (1e7, 1e12),
    "gpu_clock_min_mhz": (100, 5000),
    "gpu_clock_max_mhz": (100, 5000),
    "gpu_power_limit_w": (5, 3000),
    "gpu_at_power_limit": (0, 1),
}
# Acceptable reasons for a missing reading: the card refused, or the run was too short. Any other
# reason is the monitor's fault.
_EXCUSES = ("Not Supported", "Insufficient Permissions", "too short for the energy counter")


def _findings(read: Readings) -> Iterator[tuple[str, bool]]:
    energy = read.energy["gpu"]
    values = dict(read) | {"watts": energy.watts}
    for name, (least, most) in (_PLAUSIBLE | _PLAUSIBLE_IF_READ).items():
        if (value := values[name]) is None:
            why = read.missing.get(name) or energy.reason or ""
            is_excused = name in _PLAUSIBLE_IF_READ or any(excuse in why for excuse in _EXCUSES)
            yield f"{name}: none; {why}", is_excused
        else:
            yield f"{name}: {value:.4g}", least <= value <= most
    for name in ("gpu_throttling", "other_gpu_processes"):
        yield f"{name}: {read.missing.get(name, values[name])}", True


def readings_report(summary: Summary) -> tuple[str, bool]:
    """Returns a Markdown report of the readings, and whether all of them are plausible."""
    found = [
        (f"- {cell.contender}, {cell.precision}, {line}{'' if sound else ' (FAILED)'}\n", sound)
        for cell in summary.cells
        if cell.readings and cell.device_kind == "cuda"
        for line, sound in _findings(cell.readings)
    ]
    text = "".join(line for line, _ in found)
    return text and f"\n## NVML's readings\n\n{text}", all(sound for _, sound in found)
