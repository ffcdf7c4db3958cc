"""A worker as a container."""

import signal
import tarfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from docker.errors import APIError, NotFound
from docker.utils.socket import STDOUT

from orchestrator.domain.work import CellError, Status
from orchestrator.runtimes import deaths
from orchestrator.runtimes.docker import transfer
from orchestrator.runtimes.docker.attachment import Attachment
from orchestrator.runtimes.docker.engine import (
    ENGINE_ERRORS,
    OUTAGE,
    Engine,
    explanation,
    is_outage,
)
from orchestrator.runtimes.process import Process
from orchestrator.store.files import is_disk_full

_KILLED = 128 + signal.SIGKILL
# An engine that is stopping kills its containers, and still answers for a moment after.
_STOPPING_S = 2
_NO_TOOLKIT = "Docker cannot attach a GPU: it finds no NVIDIA Container Toolkit"
_START_FAULTS = {
    "could not select device driver": _NO_TOOLKIT,
    "failed to discover GPU vendor": _NO_TOOLKIT,
    "unresolvable CDI devices": "Podman cannot attach a GPU: no CDI specification names it",
    "unsatisfied condition: cuda": "the NVIDIA driver is too old for this image's CUDA; upgrade it",
    "bind source path does not exist": (
        "the Docker engine cannot see Fairlap's cache; put FAIRLAP_CACHE_DIR in a folder that is "
        "shared with it, or reach it by ssh:// or tcp://, which needs no shared disk"
    ),
}


def start_fault(engine: Engine, error: Exception) -> CellError:
    message = explanation(error)
    known = (reason for sign, reason in _START_FAULTS.items() if sign in message)
    reason = next(known, f"the container did not start: {message}")
    return CellError(Status.FAILED, reason, not engine.answers() or is_outage(error))


class Container(Process):
    def __init__(
        self, engine: Engine, log: Path, carried: dict[Path, str], **configuration: Any
    ) -> None:
        """`carried` maps local folders to the paths in the container to which they are copied."""
        super().__init__(log, is_here=not engine.is_remote)
        self._engine = engine
        self._absences = engine.absences
        self._carried = carried
        self._sees_host_processes = configuration.get("host_config", {}).get("PidMode") == "host"
        self.id: str | None = None
        self._streams: Attachment | None = None
        try:
            # Without `detach` the SDK sets StdinOnce: the worker sees stdin close if we die.
            self.id = container = engine.api.create_container(
                stdin_open=True, detach=False, use_config_proxy=False, **configuration
            )["Id"]
            for folder, inside in carried.items():
                transfer.upload(engine, container, transfer.listed(folder, inside), folder.parent)
            wanted = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._streams = Attachment(engine.api.attach_socket(container, wanted))
            engine.api.start(container)
        except ENGINE_ERRORS as error:
            self.remove()
            raise start_fault(engine, error) from None
        self._reader = Thread(target=self._read, args=[self._streams], daemon=True)
        self._reader.start()

    @property
    def is_attached(self) -> bool:
        return self._reader.is_alive()

    def _read(self, streams: Attachment) -> None:
        try:
            for number, data in streams.frames():
                (self._output.stdout if number == STDOUT else self._output.stderr)(data)
        finally:
            self._output.end()

    def _write(self, line: bytes) -> None:
        if self._streams:
            self._streams.send(line)

    def _close_stdin(self) -> None:
        if self._streams:
            self._streams.close_stdin()

    def collect(self, folder: Path, *names: str) -> None:
        if (inside := self._carried.get(folder)) is None:
            return
        try:
            for name in names or ("",):
                transfer.download(self._engine, self.id or "", f"{inside}/{name}", folder / name)
        except (*ENGINE_ERRORS, tarfile.TarError) as error:
            if is_disk_full(error):
                raise
            raise self._outage() from None

    def _death(self) -> CellError:
        api, container = self._engine.api, self.id or ""
        try:
            code = int(api.wait(container, timeout=30)["StatusCode"])
            flagged = api.inspect_container(container)["State"]["OOMKilled"]
        except NotFound:
            return CellError(Status.FAILED, "something else removed the container", outside=True)
        except ENGINE_ERRORS:
            return self._outage()
        if code == _KILLED and not flagged:
            time.sleep(_STOPPING_S)
        if not self._engine.answers() or self._engine.absences != self._absences:
            return CellError(Status.FAILED, OUTAGE, outside=True)
        if code == 0 and self._engine.is_remote:
            # A worker exits with 0 when its stdin closes, which a dropped connection causes.
            return CellError(Status.FAILED, "the connection to the engine dropped", outside=True)
        self._reader.join(timeout=2)
        # Under cgroup v2 the engine can miss an OOM kill, so the kernel is asked too.
        counted = self._kernel_has_killed() if self._engine.shares_our_kernel else None
        signed = 128 - code if 128 < code < 160 else code
        return deaths.explain(signed, flagged or counted, self._output.last_line)

    def _outage(self) -> CellError:
        # Asking records the outage, so that the deaths of frozen workers are put down to it too.
        self._engine.answers()
        return CellError(Status.FAILED, OUTAGE, outside=True)

    def _cpu_seconds(self) -> float | None:
        if not self._engine.has_cgroups:
            # Without a control group, Docker would report the whole host's processor time.
            return None
        try:
            stats: Any = self._engine.api.stats(self.id or "", stream=False, one_shot=True)
            return int(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9 or None
        except (*ENGINE_ERRORS, KeyError, ValueError):
            return None

    def _change(self, action: Callable[[str], None]) -> None:
        try:
            action(self.id or "")
        except APIError:
            # A container that has died can be neither frozen nor thawed.
            raise self._death() from None
        except ENGINE_ERRORS:
            raise self._outage() from None

    def _signal_all(self, name: str, container: str) -> None:
        """Sends a signal to every process of a container."""
        api = self._engine.api
        # The first process takes it only from outside. `kill -1` reaches all the others.
        api.kill(container, f"SIG{name}")
        # That must never happen in a container whose other processes are the host's.
        if not self._sees_host_processes:
            command = api.exec_create(container, ["sh", "-c", f"kill -s {name} -- -1"])
            api.exec_start(command["Id"])

    def freeze(self) -> None:
        # An engine cannot pause a container that has no control group.
        stop = partial(self._signal_all, "STOP")
        self._change(self._engine.api.pause if self._engine.has_cgroups else stop)

    def thaw(self) -> None:
        resume = partial(self._signal_all, "CONT")
        self._change(self._engine.api.unpause if self._engine.has_cgroups else resume)

    def remove(self) -> None:
        if self.id:
            self._engine.remove(self.id)
            self.id = None
        if self._streams:
            self._streams.close()
            self._streams = None
