"""Where an engine keeps its images, as far as its `info` tells."""

import tomllib
from pathlib import Path
from typing import Any

from orchestrator.store import hostpaths

_SYSTEM_CONTAINERD = "/run/containerd/containerd.sock"
_CONTAINERD_SETTINGS = "/etc/containerd/config.toml"
_CONTAINERD_ROOT = "/var/lib/containerd"


def is_containerd(info: dict[str, Any]) -> bool:
    """containerd's store, the default from Docker 29 on, keeps a layer both packed and unpacked."""
    status = dict(info.get("DriverStatus") or [])
    return str(status.get("driver-type")).startswith("io.containerd.snapshotter")


def folder(info: dict[str, Any], is_rootless: bool) -> Path | None:
    """A folder on the disk that holds the images. None if that is in a virtual machine."""
    if info.get("OperatingSystem") == "Docker Desktop":
        return None
    if is_containerd(info) and not is_rootless and _uses_system_containerd(info):
        return hostpaths.reach(_system_containerd_root())
    # A containerd that the engine has started for itself keeps its files in here too.
    return hostpaths.reach(info["DockerRootDir"])


def _uses_system_containerd(info: dict[str, Any]) -> bool:
    # An engine before Docker 27 does not say. It takes the system's containerd if one is running.
    address = (info.get("Containerd") or {}).get("Address") or _SYSTEM_CONTAINERD
    is_system = address.removeprefix("/var") == _SYSTEM_CONTAINERD
    return is_system and hostpaths.reach(_SYSTEM_CONTAINERD).exists()


def _system_containerd_root() -> str:
    try:
        settings = tomllib.loads(hostpaths.reach(_CONTAINERD_SETTINGS).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return _CONTAINERD_ROOT
    return str(settings.get("root") or _CONTAINERD_ROOT)
