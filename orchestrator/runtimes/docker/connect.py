"""The runtime for whichever engine the user means."""

from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.docker.remote import RemoteRuntime
from orchestrator.runtimes.docker.runtime import DockerRuntime
from orchestrator.runtimes.runtime import Workspace


def connect(workshop: Workspace) -> DockerRuntime:
    """Raises NoEngineError if none is on this machine, and FairlapError if one was named that is
    elsewhere and out of reach: measuring here instead would answer another question."""
    engine = Engine()
    return (RemoteRuntime if engine.is_remote else DockerRuntime)(workshop, engine)
