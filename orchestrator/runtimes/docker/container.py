"""A worker as a container."""

import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from docker.errors import APIError, NotFound
from docker.utils.socket import STDOUT, SocketError, frames_iter

from orchestrator.domain.work import CellError, Status
from orchestrator.runtimes import deaths
from orchestrator.runtimes.docker.engine import (
    ENGINE_ERRORS,
    OUTAGE,
    Engine,
    explanation,
    is_outage,
)
from orchestrator.runtimes.process import Process

_KILLED = 128 + signal.SIGKILL
# An engine that is stopping kills its containers, and still answers for a moment after.
_STOPPING_S = 2
_NO_TOOLKIT = "Docker cannot attach a GPU: it finds no NVIDIA Container Toolkit"
_START_FAULTS = {
    "could not select device driver": _NO_TOOLKIT,
    "failed to discover GPU vendor": _NO_TOOLKIT,
    "unsatisfied condition: cuda": "the NVIDIA driver is too old for this image's CUDA; upgrade it",
    "bind source path does not exist": (
        "the Docker engine cannot see Fairlap's cache; run Fairlap on the engine's host, or put "
        "FAIRLAP_CACHE_DIR in a folder that is shared with the engine"
    ),
}


def remove_container(engine: Engine, container: str) -> None:
    # A frozen process cannot die under cgroup v1.
    with suppress(*ENGINE_ERRORS):
        engine.api.unpause(container)
    with suppress(*ENGINE_ERRORS):
        engine.api.remove_container(container, force=True, v=True)


class Container(Process):
    def __init__(self, engine: Engine, log: Path, **configuration: Any) -> None:
        super().__init__(log)
        self._engine = engine
        self._absences = engine.absences
        self._id: str | None = None
        self._stream: Any = None
        try:
            # Without `detach` the SDK sets StdinOnce: the worker sees stdin close if we die.
            self._id = engine.api.create_container(
                stdin_open=True, detach=False, use_config_proxy=False, **configuration
            )["Id"]
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._stream = engine.api.attach_socket(self._id, streams)
            engine.api.start(self._id)
        except ENGINE_ERRORS as error:
            self.remove()
            said = explanation(error)
            known = (reason for sign, reason in _START_FAULTS.items() if sign in said)
            reason = next(known, f"the container did not start: {said}")
            raise CellError(
                Status.FAILED, reason, not engine.answers() or is_outage(error)
            ) from None
        self._socket = getattr(self._stream, "_sock", self._stream)
        self._reader = Thread(target=self._read, args=[self._stream], daemon=True)
        self._reader.start()

    def _read(self, stream: Any) -> None:
        try:
            with suppress(SocketError, OSError, ValueError):
                for kind, data in frames_iter(stream, tty=False):
                    (self._output.stdout if kind == STDOUT else self._output.stderr)(data)
        finally:
            self._output.end()

    def _write(self, line: bytes) -> None:
        self._socket.sendall(line)

    def _close_stdin(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def _death(self) -> CellError:
        api, container = self._engine.api, self._id or ""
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
        self._reader.join(timeout=2)
        # Under cgroup v2 the engine can miss an OOM kill, so the kernel is asked too.
        counted = self._kernel_has_killed() if self._engine.shares_our_kernel else None
        signed = 128 - code if 128 < code < 160 else code
        return deaths.explain(signed, flagged or counted, self._output.last_line)

    def _outage(self) -> CellError:
        # Asking notes the absence, by which frozen workers' deaths are then known for the same.
        self._engine.answers()
        return CellError(Status.FAILED, OUTAGE, outside=True)

    def _cpu_seconds(self) -> float | None:
        try:
            stats: Any = self._engine.api.stats(self._id or "", stream=False, one_shot=True)
            return int(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9 or None
        except (*ENGINE_ERRORS, KeyError, ValueError):
            return None

    def _change(self, action: Callable[[str], None]) -> None:
        try:
            action(self._id or "")
        except APIError:
            # A container that has died can be neither frozen nor thawed.
            raise self._death() from None
        except ENGINE_ERRORS:
            raise self._outage() from None

    def freeze(self) -> None:
        self._change(self._engine.api.pause)

    def thaw(self) -> None:
        self._change(self._engine.api.unpause)

    def remove(self) -> None:
        if self._id:
            remove_container(self._engine, self._id)
            self._id = None
        if self._stream:
            # The SDK keeps the HTTP response on the socket; closing it closes both.
            self._stream._response.close()
            self._stream = None
