"""Asking an engine for GPUs and processors, each engine in the way that it understands."""

import os
from typing import Any

from docker import types

from orchestrator.domain.work import Placement


def device_requests(gpus: tuple[str, ...] | None, is_podman: bool) -> list[types.DeviceRequest]:
    """`gpus` are UUIDs, or None for all that there are."""
    if gpus == ():
        return []
    if is_podman:
        # Podman silently drops a request for any driver but the Container Device Interface.
        # `all` is the one name that every specification has; CUDA_VISIBLE_DEVICES narrows it.
        return [types.DeviceRequest(driver="cdi", device_ids=["nvidia.com/gpu=all"])]
    if gpus is None:
        # A request with neither a count nor ids attaches nothing, and raises nothing.
        return [types.DeviceRequest(count=-1, capabilities=[["gpu"]])]
    return [types.DeviceRequest(device_ids=list(gpus), capabilities=[["gpu"]])]


def gpu_variables(gpus: tuple[str, ...] | None, is_remote: bool) -> dict[str, str]:
    if gpus == ():
        # NVIDIA's images ask for every GPU, which a host's default runtime may grant.
        return {"NVIDIA_VISIBLE_DEVICES": "void"}
    variables = {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    if gpus:
        # Under WSL2 or Podman, every GPU is attached.
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
    elif "CUDA_VISIBLE_DEVICES" in os.environ and not is_remote:
        variables["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
    return variables


def pinned(
    command: list[str], placement: Placement | None, has_cpusets: bool
) -> tuple[list[str], dict[str, Any]]:
    """The command and the host settings that keep a worker on its processors."""
    if placement is None:
        return command, {}
    cpus, nodes = ",".join(map(str, placement.cpus)), ",".join(map(str, placement.nodes))
    if not has_cpusets:
        # As in the local runtime, Linux then gives it memory from those processors' own node.
        return ["taskset", "--cpu-list", cpus, *command], {}
    settings = {"cpuset_cpus": cpus, "cpuset_mems": nodes}
    return command, {name: numbers for name, numbers in settings.items() if numbers}
