"""One GPU's sensors, through NVML."""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from typing import Any

import pynvml

from workloads.probe.sensors import Counter, Gauge, Sensor, UnreadableError

# NVML's other reasons for low clocks, such as idling or a setting of the user's, are no throttling.
_THROTTLING = {
    0x04: "power cap",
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


def sensors(uuid: str) -> dict[str, Sensor]:
    @cache
    def handle() -> Any:
        pynvml.nvmlInit()
        return pynvml.nvmlDeviceGetHandleByUUID(uuid)

    def asking(call: Callable[[Any], Any]) -> Callable[[], Any]:
        def read() -> Any:
            try:
                return call(handle())
            except pynvml.NVMLError as error:
                raise UnreadableError(f"NVML answers: {error}") from None

        return read

    def gauge(call: Callable[[Any], Any], combine: Callable[[Sequence[Any]], Any]) -> Gauge:
        return Gauge(asking(call), combine)

    return {
        # In millijoules.
        "gpu_energy_j": Counter(asking(pynvml.nvmlDeviceGetTotalEnergyConsumption), _joules),
        "gpu_memory_bytes": gauge(lambda h: pynvml.nvmlDeviceGetMemoryInfo(h).used, max),
        "gpu_utilisation": gauge(
            lambda h: pynvml.nvmlDeviceGetUtilizationRates(h).gpu / 100, fmean
        ),
        "gpu_clock_mhz": gauge(
            lambda h: pynvml.nvmlDeviceGetClockInfo(h, pynvml.NVML_CLOCK_SM), fmean
        ),
        "gpu_memory_clock_mhz": gauge(
            lambda h: pynvml.nvmlDeviceGetClockInfo(h, pynvml.NVML_CLOCK_MEM), fmean
        ),
        "gpu_temperature_c": gauge(_temperature, max),
        "gpu_throttling": gauge(_clock_reasons, _causes),
        "gpu_processes": gauge(lambda h: len(pynvml.nvmlDeviceGetComputeRunningProcesses(h)), max),
    }
