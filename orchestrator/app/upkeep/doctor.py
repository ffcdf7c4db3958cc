"""`orchestrate doctor`: what would stand in the way of the main job, each with its fix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from orchestrator.app.configure.request import Request
from orchestrator.app.context.run_context import RunContext, open_workspace
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.host import Host
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import CellError
from orchestrator.measure.environments import PendingEnvironment
from orchestrator.monitor.host import probe
from orchestrator.runtimes.docker.connect import connect
from orchestrator.runtimes.docker.engine import Engine, NoEngineError
from orchestrator.runtimes.local.runtime import LocalRuntime

_TOOLKIT_FIX = (
    "install the NVIDIA Container Toolkit, then `sudo nvidia-ctk runtime configure "
    "--runtime=docker` and restart Docker; or use --runtime local"
)
_CDI_FIX = (
    "install the NVIDIA Container Toolkit, then `sudo nvidia-ctk cdi generate "
    "--output=/etc/cdi/nvidia.yaml`, and use Podman 5.4 or later; or use --runtime local"
)
# For one worker at a time, and for a round's workers side by side.
_LEAST_GB, _AMPLE_GB = 3, 10
_FIXTURES_AND_RESULTS_GB = 1


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "note", "problem"]
    detail: str
    fix: str | None = None


def _engine_finding(engine: Engine) -> Finding:
    facts = [f"version {engine.info['ServerVersion']}"]
    if engine.is_podman:
        facts[0] += " of Podman"
    if engine.is_rootless:
        facts.append("rootless")
    if engine.is_remote:
        facts.append(f"at {engine.address}")
    return Finding("Docker engine", "ok", ", ".join(facts))


def gpu_findings(host: Host, in_docker: bool, is_podman: bool = False) -> Iterator[Finding]:
    if host.gpus:
        names = ", ".join(gpu.name for gpu in host.gpus)
        yield Finding("NVIDIA driver", "ok", f"{host.driver}, with {names}")
    elif host.nvidia_module and not in_docker:
        fix = "run nvidia-smi; after a driver upgrade, reboot"
        yield Finding("NVIDIA driver", "problem", host.gpu_problem or "no GPU is visible", fix)
    elif not host.nvidia_module:
        fix = "if this host has an NVIDIA GPU, install its driver"
        yield Finding("NVIDIA driver", "note", "none found, so the CPU is measured", fix)
    if in_docker and host.gpus:
        yield Finding("NVIDIA toolkit", "ok", "a container sees the GPU")
    elif in_docker and host.nvidia_module:
        detail = host.gpu_problem or "a container sees no GPU"
        yield Finding("NVIDIA toolkit", "problem", detail, _CDI_FIX if is_podman else _TOOLKIT_FIX)
    else:
        yield Finding(
            "NVIDIA toolkit", "ok", f"not needed without {'a GPU' if in_docker else 'Docker'}"
        )


def memory_finding(host: Host) -> Finding:
    available = host.available_bytes / 1e9
    detail = f"{available:.1f} GB available"
    if available < _LEAST_GB:
        return Finding("memory", "problem", detail, f"free {_LEAST_GB} GB, or give Docker more")
    if available < _AMPLE_GB:
        fix = f"with {_AMPLE_GB} GB, workers can alternate, which narrows intervals on a CPU"
        return Finding("memory", "note", detail, fix)
    return Finding("memory", "ok", detail)


def _contenders_and_disk(bench: RunContext, host: Host) -> Iterator[Finding]:
    device, missing = "cuda" if host.gpus else "cpu", {}
    for contender in bench.request.contenders:
        try:
            order = bench.sites.order(contender, device, host)
        except CellError as error:
            absent = bench.request.options.lacks(contender.framework) and not contender.named
            detail, _, fix = error.reason.partition("; ")
            yield Finding(contender.name, "note" if absent else "problem", detail, fix or None)
            continue
        if not isinstance(order, PendingEnvironment):
            yield Finding(contender.name, "ok", f"your environment, {order.environment.location}")
            continue
        if not order.built:
            missing[order.recipe.key] = order.runtime.disk_gb(order.recipe)
        detail = "built" if order.built else "will be built on first use"
        if host.gpus and order.recipe.cuda:
            detail += f"; driver {host.driver} runs its CUDA {order.recipe.cuda}"
        yield Finding(contender.name, "ok", detail)
    # While an image is built, its packages are on disk twice.
    peak = max(missing.values(), default=0) if bench.runtime is not bench.local else 0
    needed, free = (
        sum(missing.values()) + peak + _FIXTURES_AND_RESULTS_GB,
        bench.runtime.free_bytes(),
    )
    if free is None:
        fix = "`docker system df` shows what the engine holds"
        yield Finding(
            "disk", "note", f"{needed:.0f} GB needed; the engine's disk is out of sight", fix
        )
    elif free < needed * 1e9:
        fix = "make room; `orchestrate clean` removes what Fairlap made"
        yield Finding("disk", "problem", f"{needed:.0f} GB needed, {free / 1e9:.0f} GB free", fix)
    else:
        yield Finding("disk", "ok", f"{needed:.0f} GB needed, {free / 1e9:.0f} GB free")


def doctor(request: Request, progress: Progress) -> Iterator[Finding]:
    with open_workspace(request.options, progress) as workshop:
        docker, host, bench = None, None, None
        try:
            if request.options.runtime != "local":
                docker = connect(workshop)
                yield _engine_finding(docker.engine)
        except NoEngineError as error:
            fix = "install or start Docker; without it, --runtime auto uses uv environments"
            needed = request.options.runtime == "docker"
            yield Finding("Docker engine", "problem" if needed else "note", str(error), fix)
        try:
            bench = RunContext(request, workshop, docker)
            host = bench.host()
        except FairlapError as error:
            detail, _, fix = str(error).rstrip(".").rpartition("; " if bench is None else ". ")
            subject = "options" if isinstance(error, UsageError) else "test container"
            yield Finding(subject, "problem", detail or fix, fix if detail else None)
        if docker and docker.is_remote and not host:
            return
        in_docker = bool(docker and host)
        host = host or probe(LocalRuntime(workshop), None)
        yield Finding("processor", "ok", f"{host.cpu}, {host.cores} cores")
        yield from gpu_findings(host, in_docker, bool(docker and docker.engine.is_podman))
        yield memory_finding(host)
        if bench:
            yield from _contenders_and_disk(bench, host)
