"""The NVIDIA GPUs that this process may use, through NVML."""

import os
from pathlib import Path
from typing import Any

import pynvml


def _visible(gpus: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """NVML ignores CUDA_VISIBLE_DEVICES, by which users and schedulers share GPUs out."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return gpus
    return [
        gpu
        for name in map(str.strip, chosen.split(","))
        for index, gpu in enumerate(gpus)
        if name == str(index) or (name.startswith("GPU-") and gpu["uuid"].startswith(name))
    ]


def _describe(handle: Any) -> dict[str, Any]:
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle).total
    except pynvml.NVMLError:
        memory = None
    return {
        "name": pynvml.nvmlDeviceGetName(handle),
        "uuid": pynvml.nvmlDeviceGetUUID(handle),
        "memory_bytes": memory,
        "capability": pynvml.nvmlDeviceGetCudaComputeCapability(handle),
    }


def facts() -> dict[str, Any]:
    # The kernel's module shows in a container even when no GPU was attached to it.
    found: dict[str, Any] = {"nvidia_module": Path("/proc/driver/nvidia/version").exists()}
    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        found["gpus"] = _visible([_describe(handle) for handle in handles])
        found["driver"] = pynvml.nvmlSystemGetDriverVersion()
    except pynvml.NVMLError as error:
        found["gpu_problem"] = f"the NVIDIA driver does not answer ({error})"
    return found
