"""Packages from conda-forge in a lock, and running the program that resolves and installs them."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name

from orchestrator.runtimes import uv_tool
from orchestrator.runtimes.network import ADVICE as NETWORK_ADVICE
from orchestrator.runtimes.network import CONDA_CHANNEL_VARIABLE, Network
from orchestrator.store import shipped

# Where the packages go, inside the virtual environment.
FOLDER = "conda"
# The exit code of docker/conda/packages.py when the channel or the lock lacks the packages.
UNRESOLVABLE = 3
ADVICE = f"{NETWORK_ADVICE}; {CONDA_CHANNEL_VARIABLE} names a mirror of conda-forge"

_PIN = re.compile(r"^# conda: \S+ \S+/(\S+)-([^-\s]+)-[^-\s]+ sha256:", re.MULTILINE)
_MISSING_PLATFORM = re.compile(r"the lock has no conda-forge packages for [\w-]+")


def pins(lock: str) -> set[tuple[str, str]]:
    """The name and version of each package from conda-forge."""
    return {(canonicalize_name(name), version) for name, version in _PIN.findall(lock)}


def tools_folder() -> Path:
    return shipped.docker() / "conda"


def missing_platform(output: str, framework: str) -> str | None:
    """Why a framework is unavailable, if the installer found nothing locked for its platform."""
    report = _MISSING_PLATFORM.search(output)
    if report is None:
        return None
    return (
        f"{report[0]}; on Linux, `orchestrate lock --frameworks {framework}` adds them if "
        "conda-forge has them, and other systems need --runtime docker"
    )


def run(network: Network, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs docker/conda/packages.py in a temporary environment with its pinned py-rattler."""
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin/python")
        for step in (
            ("venv", "--no-project", "--clear", "--python", sys.executable, folder),
            ("pip", "sync", "--require-hashes", "--python", python, _installer_lock()),
        ):
            if (done := uv_tool.run(network, *step)).returncode:
                return done
        done = subprocess.run(
            [python, "-I", tools_folder() / "packages.py", *arguments],
            env=os.environ | network.variables() | {"CONDA_CHANNEL": network.conda_channel or ""},
            capture_output=True,
            check=False,
            encoding="utf-8",
            errors="replace",
        )
    done.stderr = network.redact(done.stderr)
    return done


def _installer_lock() -> Path:
    return tools_folder() / "requirements.txt"
