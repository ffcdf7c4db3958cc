"""Runs the probe where the workers will run: under Compose the orchestrator sees no GPU itself."""

import os
import sys

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.host import Host
from orchestrator.domain.records import Environment
from orchestrator.domain.work import CellError
from orchestrator.runtimes.recipes import PROBE, Recipe
from orchestrator.runtimes.runtime import BuildError, Runtime, WorkerEnvironment
from orchestrator.store import hostpaths

# WSL2 has no NVIDIA kernel module. The device is there for a GPU of any make, and Windows adds the
# library when it has NVIDIA's driver.
_WSL2_GPU_FILES = ("/dev/dxg", "/usr/lib/wsl/lib/libnvidia-ml.so.1")


def _has_wsl2_gpu() -> bool:
    """Checked on the host, since a container to which no GPU could be attached has neither file."""
    return all(os.path.exists(hostpaths.reach(path)) for path in _WSL2_GPU_FILES)  # noqa: PTH110 (never raises)


def probe_site(runtime: Runtime, recipe: Recipe | None) -> WorkerEnvironment:
    """Without a recipe, the probe runs in the orchestrator's own interpreter."""
    this_python = Environment(runtime=runtime.name, location=sys.executable, python="", packages={})
    return WorkerEnvironment(PROBE, runtime, runtime.provide(recipe) if recipe else this_python)


def probe(runtime: Runtime, recipe: Recipe | None) -> Host:
    def facts(gpus: tuple[str, ...] | None) -> Host:
        reply = runtime.inquire(environment, "workloads.probe", "host", gpus)
        if not runtime.is_remote and _has_wsl2_gpu():
            reply["nvidia_module"] = True
        return Host.model_validate(reply)

    try:
        environment = probe_site(runtime, recipe).environment
        try:
            return facts(None)
        except CellError as refusal:
            if refusal.outside:
                raise
            return facts(()).model_copy(update={"gpu_problem": refusal.reason})
    except CellError as error:
        log = error.log if isinstance(error, BuildError) else None
        where = f" The log is {hostpaths.shown(log)}." if log else ""
        raise FairlapError(f"cannot examine the host: {error.reason}.{where}") from None
