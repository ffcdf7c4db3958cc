"""The NVIDIA GPUs that this process may use, through NVML.

A card that is partitioned with MIG runs nothing as a whole, so its slices are listed in its place.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

# The facts of a whole card or of a MIG slice, as the orchestrator stores them.
Gpu = dict[str, Any]


@dataclass(frozen=True)
class _Card:
    uuid: str
    # The card itself, or under MIG those of its slices that this process may use.
    gpus: list[Gpu]


def _describe(handle: Any, card_handle: Any) -> Gpu:
    """NVML's name for a slice ends in its profile, as in "NVIDIA A30 MIG 1g.6gb"."""
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle).total
    except pynvml.NVMLError:
        memory = None
    return {
        "name": pynvml.nvmlDeviceGetName(handle),
        "uuid": pynvml.nvmlDeviceGetUUID(handle),
        "memory_bytes": memory,
        "capability": pynvml.nvmlDeviceGetCudaComputeCapability(card_handle),
    }


def _is_partitioned(handle: Any) -> bool:
    try:
        current_mode, _pending_mode = pynvml.nvmlDeviceGetMigMode(handle)
    except pynvml.NVMLError:
        # Most cards have no MIG, and answer so with an error.
        return False
    return bool(current_mode == pynvml.NVML_DEVICE_MIG_ENABLE)


def _card(index: int) -> _Card:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    usable = [handle]
    if _is_partitioned(handle):
        usable = []
        for position in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
            # A position may be empty, or hold a slice that was given to another job.
            with suppress(pynvml.NVMLError_NotFound, pynvml.NVMLError_NoPermission):
                usable.append(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, position))
    return _Card(pynvml.nvmlDeviceGetUUID(handle), [_describe(gpu, handle) for gpu in usable])


def _named(name: str, cards: list[_Card]) -> list[Gpu]:
    """The GPU that one entry of CUDA_VISIBLE_DEVICES selects, if any. A UUID may be shortened."""
    if name.startswith("MIG-GPU-"):
        # The older form, MIG-GPU-UUID/GPU instance/compute instance, which only NVML can resolve.
        with suppress(pynvml.NVMLError):
            name = pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetHandleByUUID(name))
    if name.startswith("MIG-"):
        return [gpu for card in cards for gpu in card.gpus if gpu["uuid"].startswith(name)][:1]
    for index, card in enumerate(cards):
        if name == str(index) or (name.startswith("GPU-") and card.uuid.startswith(name)):
            # Given a partitioned card, CUDA runs on its first slice.
            return card.gpus[:1]
    return []


def _visible(cards: list[_Card]) -> list[Gpu]:
    """NVML ignores CUDA_VISIBLE_DEVICES, by which users and schedulers share GPUs out."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return [gpu for card in cards for gpu in card.gpus]
    return [gpu for name in chosen.split(",") for gpu in _named(name.strip(), cards)]


def facts() -> dict[str, Any]:
    # The kernel's module shows in a container even when no GPU was attached to it.
    result: dict[str, Any] = {"nvidia_module": Path("/proc/driver/nvidia/version").exists()}
    try:
        pynvml.nvmlInit()
        cards = [_card(index) for index in range(pynvml.nvmlDeviceGetCount())]
        result["gpus"] = _visible(cards)
        result["driver"] = pynvml.nvmlSystemGetDriverVersion()
    except pynvml.NVMLError as error:
        result["gpu_problem"] = f"the NVIDIA driver does not answer ({error})"
        return result
    if not result["gpus"] and any(not card.gpus for card in cards):
        result["gpu_problem"] = (
            "MIG is enabled on the GPU, but no slice of it can be used; `nvidia-smi -L` lists the "
            "slices, and `nvidia-smi mig` creates them"
        )
    return result
