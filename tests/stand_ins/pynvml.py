"""Stands in for NVML on a host with two GPUs. STAND_IN_DRIVER sets the driver's version."""

import os
from types import SimpleNamespace

NVMLError = type("NVMLError", (Exception,), {})
_GPUS = [("Stand-in Ada", "GPU-aaaa", (8, 9)), ("Stand-in Turing", "GPU-bbbb", (7, 5))]


def nvmlInit():
    pass


def nvmlSystemGetDriverVersion():
    return os.environ.get("STAND_IN_DRIVER", "580.65.06")


def nvmlDeviceGetCount():
    return len(_GPUS)


def nvmlDeviceGetHandleByIndex(index):
    return _GPUS[index]


def nvmlDeviceGetName(handle):
    return handle[0]


def nvmlDeviceGetUUID(handle):
    return handle[1]


def nvmlDeviceGetCudaComputeCapability(handle):
    return handle[2]


def nvmlDeviceGetMemoryInfo(handle):
    return SimpleNamespace(total=16 << 30)
