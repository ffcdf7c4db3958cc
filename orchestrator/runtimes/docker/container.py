"""A worker as a container."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.utils.socket import STDOUT, SocketError, frames_iter

from orchestrator.domain.work import CellError, Status
from orchestrator.runtimes.docker.engine import ENGINE_ERRORS, Engine, explanation
from orchestrator.runtimes.process import Process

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
            raise CellError(Status.FAILED, reason) from None
        self._socket = getattr(self._stream, "_sock", self._stream)
        self._listen(self._stdout_lines())

    def _stdout_lines(self) -> Iterator[bytes]:
        pending = b""
        with suppress(SocketError):
            for stream, data in frames_iter(self._stream, tty=False):
                if stream != STDOUT:
                    self._keep(data)
                    continue
                *lines, pending = (pending + data).split(b"\n")
                yield from (line + b"\n" for line in lines)
        yield pending

    def _write(self, line: bytes) -> None:
        self._socket.sendall(line)

    def _exit_code(self) -> int | None:
        try:
            code = int(self._engine.api.wait(self._id or "", timeout=30)["StatusCode"])
        except ENGINE_ERRORS:
            return None
        return 128 - code if 128 < code < 160 else code

    def _change(self, action: Callable[[str], None]) -> None:
        try:
            action(self._id or "")
        except APIError:
            # A container that has died can be neither frozen nor thawed.
            raise self._death() from None
        except ENGINE_ERRORS as error:
            raise CellError(Status.FAILED, explanation(error)) from None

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
