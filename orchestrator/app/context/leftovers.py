"""Removing the workers of orchestrators that were killed, whichever runtime they used."""

from contextlib import suppress

from orchestrator.domain.errors import FairlapError
from orchestrator.runtimes.local.runtime import LocalRuntime
from orchestrator.runtimes.runtime import Runtime, Workspace
from orchestrator.store import owners


def remove_leftovers(workshop: Workspace, docker: Runtime | None) -> bool:
    """Removes the workers of dead orchestrators, and any of this one's that are still there.

    Returns whether the runtime that this command uses was cleared of them.
    """
    ours = docker.name if docker else LocalRuntime.name
    dead = owners.dead_owners()
    if docker is None and "docker" in dead.values():
        with suppress(FairlapError, ImportError):
            from orchestrator.runtimes.docker.connect import connect

            docker = connect(workshop)
    runtimes = filter(None, (LocalRuntime(workshop), docker))
    cleared = [runtime.name for runtime in runtimes if runtime.remove_leftovers(dead)]
    for owner, runtime in dead.items():
        if runtime in cleared:
            owners.forget(owner)
    return ours in cleared
