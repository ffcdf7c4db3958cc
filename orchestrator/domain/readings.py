"""What the machine did during timed turns. docs/monitoring.md says what each figure covers."""

from typing import Literal

from orchestrator.domain.work import Frozen

Source = Literal["gpu", "cpu"]


class Window(Frozen):
    """The monitor's readings over one turn. Each key of `missing` is a field that is None."""

    seconds: float
    # The passes that ran in it, untimed ones included, and how many workers were resident.
    passes: int
    workers: int
    gpu_energy_j: float | None = None
    gpu_power_limit_w: float | None = None
    # The share of the samples in which the power limit held the clock down.
    gpu_at_power_limit: float | None = None
    gpu_memory_bytes: int | None = None
    gpu_worker_memory_bytes: int | None = None
    gpu_utilisation: float | None = None
    gpu_clock_mhz: float | None = None
    gpu_clock_min_mhz: float | None = None
    gpu_clock_max_mhz: float | None = None
    gpu_memory_clock_mhz: float | None = None
    gpu_temperature_c: float | None = None
    gpu_throttling: list[str] | None = None
    gpu_processes: int | None = None
    cpu_energy_j: float | None = None
    cpu_utilisation: float | None = None
    cpu_clock_mhz: float | None = None
    cpu_temperature_c: float | None = None
    cpu_throttling: list[str] | None = None
    cpu_steal: float | None = None
    swapped_pages: int | None = None
    missing: dict[str, str] = {}

    @property
    def gpu_throttling_causes(self) -> list[str]:
        """Older results also list the power limit, which is only a loaded card's normal state."""
        return [cause for cause in self.gpu_throttling or () if cause != "power cap"]


class Energy(Frozen):
    covers: str
    joules_per_sample: float | None = None
    watts: float | None = None
    samples_per_s_per_watt: float | None = None
    # Why there are no figures.
    reason: str | None = None


class Readings(Frozen):
    """The monitor's readings over all of a cell's runs. `missing` says why a field is None."""

    energy: dict[Source, Energy]
    peak_gpu_memory_bytes: int | None
    peak_host_memory_bytes: int | None
    gpu_utilisation: float | None
    gpu_clock_mhz: float | None
    gpu_memory_clock_mhz: float | None
    gpu_temperature_c: float | None
    gpu_throttling: list[str] | None
    other_gpu_processes: int | None
    cpu_utilisation: float | None
    cpu_clock_mhz: float | None
    cpu_temperature_c: float | None
    cpu_throttling: list[str] | None
    cpu_steal: float | None
    swapped_pages: int | None
    peak_worker_gpu_memory_bytes: int | None = None
    gpu_clock_min_mhz: float | None = None
    gpu_clock_max_mhz: float | None = None
    gpu_power_limit_w: float | None = None
    gpu_at_power_limit: float | None = None
    missing: dict[str, str]
