"""Stands in for NVML on a host with two GPUs, with its documented units, ticks and errors.

The first GPU draws 200 W. The second answers as under MIG or WSL2: to few questions.
STAND_IN_DRIVER sets the driver's version. STAND_IN_STATE names a JSON file, read at every call,
which may set `reasons`, `processes`, `process_bytes`, `clock_mhz`, `energy_mj` or `lost`.
STAND_IN_SLICES partitions the first GPU with MIG, and lists the positions that hold a slice.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

NVML_CLOCK_GRAPHICS, NVML_CLOCK_SM, NVML_CLOCK_MEM = 0, 1, 2
NVML_TEMPERATURE_GPU = 0
NVML_DEVICE_MIG_DISABLE, NVML_DEVICE_MIG_ENABLE = 0, 1

WATTS = 200
TICK_S = 0.1
_GPUS = [("Stand-in Ada", "GPU-aaaa", (8, 9)), ("Stand-in Turing", "GPU-bbbb", (7, 5))]
_SLICES = [(f"Stand-in Ada MIG {n}g.{2 * n}gb", f"MIG-{n}{n}{n}{n}", 2 * n) for n in (1, 2, 3)]
_started = False


class NVMLError(Exception):
    pass


def _error(name, words):
    return type(f"NVMLError_{name}", (NVMLError,), {"__str__": lambda _: words})


NVMLError_Uninitialized = _error("Uninitialized", "Uninitialized")
NVMLError_NotSupported = _error("NotSupported", "Not Supported")
NVMLError_NotFound = _error("NotFound", "Not Found")
NVMLError_NoPermission = _error("NoPermission", "Insufficient Permissions")
NVMLError_InvalidArgument = _error("InvalidArgument", "Invalid Argument")
NVMLError_FunctionNotFound = _error("FunctionNotFound", "Function Not Found")
NVMLError_GpuIsLost = _error("GpuIsLost", "GPU is lost")


def _is_partitioned(handle):
    return handle is _GPUS[0] and "STAND_IN_SLICES" in os.environ


def _state(handle, slices_answer=False):
    file = Path(os.environ.get("STAND_IN_STATE", "/nowhere"))
    state = json.loads(file.read_text()) if file.exists() else {}
    if state.get("lost"):
        raise NVMLError_GpuIsLost
    if handle is _GPUS[1] or (handle in _SLICES and not slices_answer):
        raise NVMLError_NotSupported
    return state


def nvmlInit():
    global _started
    _started = True


def nvmlSystemGetDriverVersion():
    return os.environ.get("STAND_IN_DRIVER", "580.65.06")


def nvmlDeviceGetCount():
    return len(_GPUS)


def nvmlDeviceGetHandleByIndex(index):
    return _GPUS[index]


def nvmlDeviceGetHandleByUUID(uuid):
    if not _started:
        raise NVMLError_Uninitialized
    for gpu in _GPUS + _SLICES:
        if gpu[1] == uuid:
            return gpu
    if uuid.startswith("MIG-GPU-aaaa/"):
        return _SLICES[int(uuid.split("/")[1])]
    raise NVMLError_NotFound


def nvmlDeviceGetMigMode(handle):
    """The current mode and the pending one."""
    if handle is not _GPUS[0]:
        raise NVMLError_NotSupported
    return [NVML_DEVICE_MIG_ENABLE if _is_partitioned(handle) else NVML_DEVICE_MIG_DISABLE] * 2


def nvmlDeviceGetMaxMigDeviceCount(handle):
    return len(_SLICES)


def nvmlDeviceGetMigDeviceHandleByIndex(handle, index):
    if str(index) not in os.environ["STAND_IN_SLICES"].split(","):
        raise NVMLError_NotFound
    return _SLICES[index]


def nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle):
    if handle not in _SLICES:
        raise NVMLError_InvalidArgument
    return _GPUS[0]


def nvmlDeviceGetName(handle):
    return handle[0]


def nvmlDeviceGetUUID(handle):
    return handle[1]


def nvmlDeviceGetCudaComputeCapability(handle):
    if handle in _SLICES:
        raise NVMLError_InvalidArgument
    return handle[2]


def nvmlDeviceGetMemoryInfo(handle):
    """Bytes."""
    if handle in _SLICES:
        return SimpleNamespace(total=handle[2] << 30, used=1 << 30, free=(handle[2] - 1) << 30)
    if _is_partitioned(handle):
        raise NVMLError_NoPermission
    return SimpleNamespace(total=16 << 30, used=3 << 30, free=13 << 30)


def nvmlDeviceGetTotalEnergyConsumption(handle):
    """Millijoules since the driver was loaded, as of the latest tick."""
    ticks = time.monotonic() // TICK_S
    return _state(handle).get("energy_mj", round(ticks * TICK_S * WATTS * 1000))


def nvmlDeviceGetEnforcedPowerLimit(handle):
    """Milliwatts."""
    _state(handle)
    return 250_000


def nvmlDeviceGetUtilizationRates(handle):
    """Percent."""
    _state(handle)
    return SimpleNamespace(gpu=97, memory=40)


def nvmlDeviceGetClockInfo(handle, clock):
    """MHz."""
    sm_clock = _state(handle).get("clock_mhz", 2500)
    return {NVML_CLOCK_GRAPHICS: 2400, NVML_CLOCK_SM: sm_clock, NVML_CLOCK_MEM: 11000}[clock]


def nvmlDeviceGetTemperature(handle, sensor):
    """Degrees Celsius."""
    _state(handle)
    return {NVML_TEMPERATURE_GPU: 64}[sensor]


def nvmlDeviceGetCurrentClocksThrottleReasons(handle):
    """0x1 is idling, and 0x2 a setting of the user's."""
    return _state(handle).get("reasons", 0x1 | 0x2)


def nvmlDeviceGetCurrentClocksEventReasons(handle):
    if int(nvmlSystemGetDriverVersion().split(".")[0]) < 535:
        raise NVMLError_FunctionNotFound
    return nvmlDeviceGetCurrentClocksThrottleReasons(handle)


def nvmlDeviceGetComputeRunningProcesses(handle):
    """The ids are the host's, which match none in a container. WSL2 gives no process's memory."""
    if _is_partitioned(handle):
        raise NVMLError_NoPermission
    state = _state(handle, slices_answer=True)
    ids, used = state.get("processes", [4_000_001]), state.get("process_bytes", {})
    return [SimpleNamespace(pid=pid, usedGpuMemory=used.get(str(pid))) for pid in ids]
