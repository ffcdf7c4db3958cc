"""The runtime for whichever engine the user means."""

from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.docker.remote import RemoteRuntime
from orchestrator.runtimes.docker.runtime import DockerRuntime
from orchestrator.runtimes.runtime import Workspace


def connect(workshop: Workspace) -> DockerRuntime:
    """Connects to the engine that DOCKER_HOST or the current context names.

    Raises NoEngineError if there is none on this machine. Raises FairlapError if a remote engine
    was named and cannot be reached, since measuring this machine instead would answer another
    question.
    """
    engine = Engine()
    return (RemoteRuntime if engine.is_remote else DockerRuntime)(workshop, engine)
