"""One GPU's sensors, through NVML."""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from typing import Any

import pynvml

from workloads.probe.sensors import Counter, Gauge, Sensor, UnreadableError

# The clocks are keeping to the set power limit, which is the normal state of a loaded card.
_AT_POWER_LIMIT = 0x04
# NVML's other reasons for low clocks, such as idling or a setting of the user's, are no throttling.
_THROTTLING = {
    0x08: "hardware slowdown",
    0x20: "thermal",
    0x40: "thermal",
    0x80: "power brake",
}


def _joules(before: int, after: int) -> float:
    if after < before:
        raise UnreadableError("the energy counter went back, as when the driver is reloaded")
    return (after - before) / 1000


def _causes(masks: Sequence[int]) -> list[str]:
    return sorted({cause for bit, cause in _THROTTLING.items() if any(m & bit for m in masks)})


def _share_at_power_limit(masks: Sequence[int]) -> float:
    return fmean(bool(mask & _AT_POWER_LIMIT) for mask in masks)


def _clock_reasons(handle: Any) -> Any:
    try:
        return pynvml.nvmlDeviceGetCurrentClocksEventReasons(handle)
    except pynvml.NVMLError_FunctionNotFound:
        # Its name before driver 535.
        return pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle)


def _temperature(handle: Any) -> Any:
    try:
        return pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
    except (AttributeError, pynvml.NVMLError_FunctionNotFound):
        # The only one left from CUDA 14 on.
        return pynvml.nvmlDeviceGetTemperatureV(handle, pynvml.NVML_TEMPERATURE_GPU)


def _worker_memory(samples: Sequence[list[Any]], earlier_ids: set[int]) -> int:
    """The peak of the one process that has come to the GPU since the monitor started.

    NVML's process ids need not match those that the worker or the orchestrator sees, so they are
    only ever compared with one another.
    """
    # The first releases of driver 535 garble each entry after the first, which then has the id 0.
    others = earlier_ids | {0}
    arrivals = [[p for p in processes if p.pid not in others] for processes in samples]
    if not any(arrivals):
        raise UnreadableError("NVML lists no process that began after the monitor")
    amounts = [processes[0].usedGpuMemory for processes in arrivals if len(processes) == 1]
    if not amounts:
        raise UnreadableError("several processes came to the GPU, and any could be the worker")
    if None in amounts:
        raise UnreadableError("NVML gives no memory for a process here, as under WSL2")
    return int(max(amounts))


def _nvml_reader(handle: Callable[[], Any], call: Callable[[Any], Any]) -> Callable[[], Any]:
    def read() -> Any:
        try:
            return call(handle())
        except pynvml.NVMLError as error:
            raise UnreadableError(f"NVML answers: {error}") from None

    return read


def _processes(handle: Callable[[], Any]) -> Gauge:
    read = _nvml_reader(handle, pynvml.nvmlDeviceGetComputeRunningProcesses)
    try:
        earlier_ids = {process.pid for process in read()}
    except UnreadableError:
        # Each window meets the same error, and records it.
        earlier_ids = set()
    return Gauge(
        read,
        lambda samples: max(map(len, samples)),
        {"gpu_worker_memory_bytes": lambda samples: _worker_memory(samples, earlier_ids)},
    )


def sensors(uuid: str) -> dict[str, Sensor]:
    """Call this before the workers start, since it notes the processes that are not theirs."""

    @cache
    def gpu() -> Any:
        pynvml.nvmlInit()
        return pynvml.nvmlDeviceGetHandleByUUID(uuid)

    @cache
    def card() -> Any:
        """A MIG slice has its own memory and processes, and shares all else with its card."""
        if uuid.startswith("MIG-"):
            return pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(gpu())
        return gpu()

    def clock(kind: int) -> Callable[[], Any]:
        return _nvml_reader(card, lambda handle: pynvml.nvmlDeviceGetClockInfo(handle, kind))

    # NVML gives energy in millijoules, and power in milliwatts.
    energy = _nvml_reader(card, pynvml.nvmlDeviceGetTotalEnergyConsumption)
    power_limit = _nvml_reader(card, lambda h: pynvml.nvmlDeviceGetEnforcedPowerLimit(h) / 1000)
    memory = _nvml_reader(gpu, lambda h: pynvml.nvmlDeviceGetMemoryInfo(h).used)
    utilisation = _nvml_reader(gpu, lambda h: pynvml.nvmlDeviceGetUtilizationRates(h).gpu / 100)
    return {
        "gpu_energy_j": Counter(energy, _joules),
        "gpu_power_limit_w": Counter(power_limit, min),
        "gpu_memory_bytes": Gauge(memory, max),
        "gpu_utilisation": Gauge(utilisation, fmean),
        "gpu_clock_mhz": Gauge(
            clock(pynvml.NVML_CLOCK_SM), fmean, {"gpu_clock_min_mhz": min, "gpu_clock_max_mhz": max}
        ),
        "gpu_memory_clock_mhz": Gauge(clock(pynvml.NVML_CLOCK_MEM), fmean),
        "gpu_temperature_c": Gauge(_nvml_reader(card, _temperature), max),
        "gpu_throttling": Gauge(
            _nvml_reader(card, _clock_reasons),
            _causes,
            {"gpu_at_power_limit": _share_at_power_limit},
        ),
        "gpu_processes": _processes(gpu),
    }
