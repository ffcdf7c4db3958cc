"""A started worker, whichever runtime holds it, and the line protocol spoken with it."""

import json
import queue
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from typing import Any, Self

from orchestrator.domain.work import CellError, Status

_MARKER = b"@fairlap "
_DEATHS: dict[int, tuple[Status, str]] = {
    signal.SIGILL: (
        Status.FAILED,
        "the worker met an illegal instruction: it or its library was compiled for another "
        "processor; use one built on this machine",
    ),
    signal.SIGKILL: (
        Status.OUT_OF_MEMORY,
        "the worker was killed, which as a rule means that memory ran out; lower --batch",
    ),
}


@dataclass(frozen=True)
class Mount:
    path: Path
    writable: bool = False


@dataclass(frozen=True)
class Launch:
    """`{python}`, `{bin}` and a mount's `{name}` are filled in, in the command and in `env`.

    The process also finds each mount in the variable WORKER_<NAME>.
    """

    command: list[str]
    log: Path
    env: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, Mount] = field(default_factory=dict)
    # UUIDs; None for all there are.
    gpus: tuple[str, ...] | None = ()

    def filled(self, python: str, folders: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        places = {"python": python, "bin": str(Path(python).parent), **folders}
        env = {name: value.format(**places) for name, value in self.env.items()}
        env |= {f"WORKER_{name.upper()}": path for name, path in folders.items()}
        return [part.format(**places) for part in self.command], env


class Process(ABC):
    def __init__(self, log: Path) -> None:
        self._log = log
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    @abstractmethod
    def _write(self, line: bytes) -> None: ...

    @abstractmethod
    def _exit_code(self) -> int | None:
        """Once its output has ended. Negative for a signal; None if it cannot be had."""

    @abstractmethod
    def freeze(self) -> None: ...

    @abstractmethod
    def thaw(self) -> None: ...

    @abstractmethod
    def remove(self) -> None:
        """End the process, frozen or not, and leave nothing of it. Safe to repeat."""

    def _listen(self, stdout_lines: Iterable[bytes]) -> None:
        def read() -> None:
            try:
                with suppress(OSError, ValueError):
                    for line in stdout_lines:
                        self._take(line)
            finally:
                self._replies.put(None)

        Thread(target=read, daemon=True).start()

    def _take(self, line: bytes) -> None:
        with suppress(ValueError):
            reply = json.loads(line.partition(_MARKER)[2])
            if isinstance(reply, dict) and "event" in reply:
                self._replies.put(reply)
                return
        if line.strip():
            self._keep(line)

    def _keep(self, output: bytes) -> None:
        with self._log.open("ab") as log:
            log.write(output)

    def ask(self, command: str, timeout: float, **arguments: Any) -> dict[str, Any]:
        # A process that has died says so below.
        with suppress(OSError):
            self._write(json.dumps({"command": command, **arguments}).encode() + b"\n")
        return self.expect(command, timeout)

    def expect(self, event: str, timeout: float) -> dict[str, Any]:
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            raise CellError(
                Status.TIMED_OUT,
                f"no '{event}' reply within {timeout:g} s; raise --timeout if it was at work",
            ) from None
        if reply is None:
            raise self._death()
        found = reply.pop("event")
        if found == "error":
            known = reply.get("status") in (Status.UNSUPPORTED, Status.OUT_OF_MEMORY)
            reason = str(reply.get("reason")).strip().partition("\n")[0][:400]
            raise CellError(Status(reply["status"]) if known else Status.FAILED, reason)
        if found != event:
            raise CellError(Status.FAILED, f"the worker replied {found!r} where {event!r} was due")
        return reply

    def _death(self) -> CellError:
        code = self._exit_code()
        if code is None:
            return CellError(Status.FAILED, "the connection to the worker was lost")
        if -code in _DEATHS:
            return CellError(*_DEATHS[-code])
        ending = f"ended by signal {-code}" if code < 0 else f"exited with code {code}"
        lines = self._log.read_text(errors="replace").strip() if self._log.exists() else ""
        last = lines.rpartition("\n")[2][:300]
        return CellError(Status.FAILED, f"the worker {ending}" + (f": {last}" if last else ""))
