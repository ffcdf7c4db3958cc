"""The Docker runtime for an engine on another machine, with which no disk is shared."""

import platform
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docker import types

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.records import Environment
from orchestrator.domain.work import CellError
from orchestrator.runtimes.docker import transfer
from orchestrator.runtimes.docker.container import Container, start_fault
from orchestrator.runtimes.docker.engine import ENGINE_ERRORS, LABEL, OWNER_LABEL, Engine
from orchestrator.runtimes.docker.runtime import DockerRuntime, Placed
from orchestrator.runtimes.process import Launch, Mount
from orchestrator.runtimes.runtime import WorkerEnvironment, Workspace
from orchestrator.store import claims
from orchestrator.store.files import digest

# On every container of an orchestrator that is on another machine.
_VISITOR_LABEL = "org.fairlap.visitor"
_HOLDER = "workloads.probe.claim"
_REPLY_S = 60


class RemoteRuntime(DockerRuntime):
    is_remote = True

    def __init__(self, workshop: Workspace, engine: Engine) -> None:
        super().__init__(workshop, engine)
        # Two machines may have their caches at the same path, so the host's name is hashed in.
        self._labels[LABEL] = digest(platform.node(), self._labels[LABEL])[:12]
        self._labels[_VISITOR_LABEL] = "true"
        self._volumes = transfer.Volumes(engine, workshop, self._labels)
        self._claimed: tuple[WorkerEnvironment, list[str]] | None = None
        self._holder: Container | None = None

    def _place(self, mount: Mount, inside: str, environment: Environment) -> Placed:
        if mount.of_host:
            return Placed(inside, types.Mount(inside, str(mount.path), "bind", not mount.writable))
        if mount.path.is_relative_to(self.workshop.scratch):
            return Placed(inside, carried=mount.path)
        try:
            name = self._volumes.volume(mount, environment.image_id or "")
        except ENGINE_ERRORS as error:
            raise start_fault(self.engine, error) from None
        volume = types.Mount(inside, name, read_only=not mount.writable)
        return Placed(f"{inside}/{transfer.FILES}", volume)

    def free_bytes(self) -> None:
        return None

    @contextmanager
    def claiming(
        self, names: Iterable[str], probe: Callable[[], WorkerEnvironment]
    ) -> Iterator[None]:
        """Claims the devices by a container, which takes the same locks as a Fairlap there."""
        try:
            try:
                self._claim(probe(), sorted(set(names)))
            except CellError as error:
                raise FairlapError(f"cannot claim the engine's devices: {error.reason}.") from None
            yield
        finally:
            self._claimed = None
            self._release()

    def _claim(self, probe: WorkerEnvironment, names: list[str]) -> None:
        locks = Mount(Path(claims.FOLDER), writable=True, of_host=True)
        log = self.workshop.temporary("claim") / "log"
        launch = Launch(["{python}", "-m", _HOLDER], log, mounts={"locks": locks})
        self._holder = holder = self.start(probe.environment, launch)

        def take(name: str) -> str | None:
            reply = holder.ask(
                "take", _REPLY_S, file=claims.file_name(name), note=claims.note(True)
            )
            return None if reply["taken"] else str(reply["holder"])

        for name in names:
            claims.wait_for(name, take, self.workshop.progress)
        self._claimed = probe, names

    def _release(self) -> None:
        if self._holder:
            self._holder.remove()
            self._holder = None

    def wait_until_ready(self) -> None:
        """A dropped connection ends the claim too, so it is taken again before any worker runs."""
        super().wait_until_ready()
        if (claimed := self._claimed) and not (self._holder and self._holder.is_attached):
            self._claimed = None
            self._release()
            try:
                self._claim(*claimed)
            except CellError as error:
                self._release()
                raise CellError(error.status, error.reason, outside=True) from None
            finally:
                self._claimed = claimed

    def _spared(self) -> str | None:
        return self._holder.id if self._holder else None

    def remove_leftovers(self, dead: Collection[str]) -> bool:
        """Also removes the frozen workers of other remote orchestrators that hold no claim.

        A frozen worker cannot notice that its orchestrator has gone, and would keep its memory
        forever.
        """
        with suppress(*ENGINE_ERRORS):
            visitors = self.engine.api.containers(all=True, filters={"label": _VISITOR_LABEL})
            holding = {
                container["Labels"][OWNER_LABEL]
                for container in visitors
                if _HOLDER in container["Command"] and container["State"] == "running"
            }
            frozen = {
                container["Labels"][OWNER_LABEL]
                for container in visitors
                if container["State"] == "paused"
            }
            dead = {*dead, *(frozen - holding)}
        return super().remove_leftovers(dead)

    def volumes(self) -> list[str]:
        filters = {"label": f"{LABEL}={self._labels[LABEL]}"}
        volumes = self.engine.api.volumes(filters=filters)["Volumes"] or []
        return sorted(volume["Name"] for volume in volumes)
