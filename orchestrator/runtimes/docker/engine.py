"""The connection to a Docker engine, and how that engine sees our files."""

import os
import platform
import re
import time
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.progress import Progress
from orchestrator.runtimes.docker.endpoint import Endpoint
from orchestrator.store.files import DISK_FULL, is_disk_full

# Every image that Fairlap builds has this label. On a container, it names the cache in use.
LABEL = "org.fairlap"
OWNER_LABEL = "org.fairlap.owner"
# The SDK lets the errors of its HTTP libraries through: OSErrors, and urllib3's from a stream.
ENGINE_ERRORS = (DockerException, StoreError, OSError, HTTPError)
OUTAGE = "the Docker engine stopped answering"
_RESTART_S = 60


class NoEngineError(FairlapError):
    """No Docker engine answers on this machine."""


def is_outage(error: Exception) -> bool:
    """Whether the connection failed, and not the engine's handling of a request or a local file."""
    is_other = isinstance(error, APIError) or getattr(error, "filename", None)
    return isinstance(error, OSError | HTTPError) and not is_other


def explanation(error: Exception) -> str:
    if isinstance(error, APIError):
        return str(error.explanation).strip().rstrip(".")
    if is_disk_full(error):
        return DISK_FULL
    if is_outage(error):
        return OUTAGE
    if isinstance(error, StoreError) or "Credentials store" in str(error):
        return f"Docker's credential helper failed ({error}); check credsStore in its config.json"
    return str(error)


def own_container_id() -> str | None:
    """The id of the container that this process runs in, if any.

    Docker mounts /etc/hostname from a folder that is named after the container.
    """
    try:
        mounts = Path("/proc/self/mountinfo").read_text(encoding="utf-8")
    except OSError:
        return None
    match = re.search(r"/([0-9a-f]{64})/(?:userdata/)?hostname /etc/hostname ", mounts)
    return match[1] if match else None


class Engine:
    def __init__(self) -> None:
        self._endpoint = endpoint = Endpoint()
        self.is_remote, self.address = endpoint.is_remote, endpoint.shown
        try:
            self.api = endpoint.connect()
            # It is known to be there now, but may be busy.
            self.api.timeout = 600
            self.info: dict[str, Any] = self.api.info()
        except (*ENGINE_ERRORS, ValueError, KeyError) as error:
            raise self._unreachable(error) from None
        self.is_podman = "BuildahVersion" in self.info
        self._given_up = False
        # How often the engine failed to answer. No container survives such an outage.
        self.absences = 0
        # Containers that could not be removed during an outage. They still exist if only the
        # connection was lost.
        self._unremoved: set[str] = set()

    def _unreachable(self, error: Exception) -> FairlapError:
        if self.is_remote:
            return FairlapError(
                f"cannot reach the Docker engine at {self.address}: {self._endpoint.cause(error)}. "
                "Check that `docker info` answers without asking for anything, or measure this "
                "machine with --runtime local."
            )
        if "Permission" in str(error):
            return NoEngineError(
                f"this user may not use the Docker engine at {self.address}; join the group "
                "`docker`"
            )
        return NoEngineError(f"no Docker engine answers at {self.address}")

    def remove(self, container: str) -> None:
        # A frozen process cannot die under cgroup v1.
        with suppress(*ENGINE_ERRORS):
            self.api.unpause(container)
        if self.is_podman:
            # Its forced removal first waits ten seconds for a SIGTERM, which workers never heed.
            with suppress(*ENGINE_ERRORS):
                self.api.kill(container)
        self._unremoved.discard(container)
        try:
            self.api.remove_container(container, force=True, v=True)
        except ENGINE_ERRORS as error:
            if is_outage(error):
                self._unremoved.add(container)

    def outwait_restart(self, progress: Progress) -> None:
        """Gives an engine that has stopped answering a minute to come back, but only once."""
        if self.answers():
            self._given_up = False
        elif not self._given_up:
            with progress.step("Waiting for the Docker engine to come back") as step:
                while not (back := self.answers()) and step.elapsed_s < _RESTART_S:
                    time.sleep(0.5)
            self._given_up = not back
        for container in () if self._given_up else tuple(self._unremoved):
            self.remove(container)

    def answers(self) -> bool:
        """Pings on a new connection, since a stopping engine still serves its open ones."""
        try:
            with closing(self._endpoint.connect(self.api.api_version)) as client:
                return bool(client.ping())
        except ENGINE_ERRORS:
            self.absences += 1
            return False

    @property
    def shares_our_kernel(self) -> bool:
        return bool(self.info.get("KernelVersion") == platform.release())

    @property
    def is_rootless(self) -> bool:
        return any("rootless" in option for option in self.info.get("SecurityOptions") or [])

    @property
    def has_cgroups(self) -> bool:
        """Whether a container gets a control group. A rootless one does only under cgroup v2."""
        is_version_1 = self.info.get("CgroupVersion") == "1"
        return self.info.get("CgroupDriver") != "none" and not (self.is_rootless and is_version_1)

    @property
    def has_cpusets(self) -> bool:
        """systemd gives users no cpuset controller by default, and Podman claims one regardless."""
        return bool(self.info.get("CPUSet")) and not self.is_rootless

    @property
    def user(self) -> str:
        """The user that containers run as. A rootless engine maps root to the caller."""
        return "0:0" if self.is_rootless else f"{os.getuid()}:{os.getgid()}"

    @cached_property
    def own_mounts(self) -> dict[Path, Path] | None:
        """Each mount's source by its destination, if we are one of this engine's containers."""
        container = None if self.is_remote else own_container_id()
        try:
            mounts = self.api.inspect_container(container)["Mounts"] if container else None
        except NotFound:
            return None
        return mounts and {Path(m["Destination"]): Path(m["Source"]) for m in mounts}

    def source(self, path: Path) -> str:
        """The path by which the engine's host knows one of our paths, as a bind mount needs it."""
        path = path.resolve()
        if self.own_mounts is None:
            return str(path)
        for folder in (path, *path.parents):
            if folder in self.own_mounts:
                return str(self.own_mounts[folder] / path.relative_to(folder))
        raise FairlapError(
            f"Fairlap runs in a container, and {path} is on none of its mounts, so workers cannot "
            "see it. Put FAIRLAP_CACHE_DIR on a volume."
        )

    def image(self, reference: str) -> dict[str, Any] | None:
        try:
            return dict(self.api.inspect_image(reference))
        except NotFound:
            return None
