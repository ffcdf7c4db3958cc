"""Which devices a run uses on this host."""

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.task import requested_tasks


def _missing(device: str, host: Host) -> str | None:
    if device == "cpu" or int(device.partition(":")[2] or 0) < len(host.gpus):
        return None
    if host.gpus:
        return "this host has " + ", ".join(f"cuda:{i} ({g.name})" for i, g in enumerate(host.gpus))
    return host.gpu_problem or "no NVIDIA GPU is visible"


def devices(asked: list[str], host: Host, named: bool) -> tuple[list[str], list[str]]:
    """Resolves the requested devices on this host, with a note on each that is left out.

    If the user `named` the devices, a missing one is an error instead.
    """
    chosen: list[str] = []
    notes = []
    for device in asked:
        if device == "auto":
            device = "cuda" if host.gpus else "cpu"
            if host.nvidia_module and not host.gpus:
                notes.append(f"This host's GPU is not used: {_missing('cuda', host)}.")
        why = _missing(device, host)
        if why and named:
            raise FairlapError(
                f"{device} is not available: {why}. "
                "`orchestrate doctor` says what to fix; --device cpu measures the CPU."
            )
        if why:
            notes.append(f"{device} is left out: {why}.")
        elif device.removesuffix(":0") not in (other.removesuffix(":0") for other in chosen):
            chosen.append(device)
    return chosen or ["cpu"], notes


def missing_half(options: Options, asked: list[str]) -> list[str]:
    """A note on what cannot be measured because the run has no GPU.

    `options.device` has the devices in use, and `asked` has those that were requested.
    """
    if options.device != ["cpu"]:
        return []
    lacking = ["speed-ups and crossovers"] if len(asked) > 1 else []
    lacking += [task.needs_gpu_for for task in requested_tasks(options) if task.needs_gpu_for]
    if not lacking:
        return []
    return [
        f"This is the CPU's half: {', and '.join(lacking)} need a GPU. Run the same on a host with "
        "one; `orchestrate merge` joins the two results."
    ]
