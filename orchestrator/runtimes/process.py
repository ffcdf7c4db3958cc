"""A started worker, whichever runtime holds it, and the line protocol spoken with it."""

import json
import queue
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, Self

from orchestrator.domain.work import CellError, Placement, Status
from orchestrator.runtimes.deaths import oom_kills
from orchestrator.runtimes.memory import MemoryGuard
from orchestrator.runtimes.output import Output, Reply

# Of one core. Below this a process is only waking to see whether it may go on.
_AT_WORK = 0.01


@dataclass(frozen=True)
class Mount:
    path: Path
    writable: bool = False
    # The path is one of the machine on which the process runs, which may not be ours.
    of_host: bool = False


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
    placement: Placement | None = None
    # For the monitor alone: NVML lists only the processes that its caller can see.
    sees_host_processes: bool = False

    def filled(self, python: str, folders: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        places = {"python": python, "bin": str(Path(python).parent), **folders}

        def fill(text: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda found: places.get(found[1], found[0]), text)

        env = {name: fill(value) for name, value in self.env.items()}
        env |= {f"WORKER_{name.upper()}": path for name, path in folders.items()}
        return list(map(fill, self.command)), env


class Process(ABC):
    def __init__(self, log: Path, is_here: bool = True) -> None:
        """This host's memory says nothing of a process on another."""
        self._output = Output(log)
        self._oom_kills = oom_kills() if is_here else None
        self._guard = MemoryGuard(self.remove) if is_here else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    @abstractmethod
    def _write(self, line: bytes) -> None: ...

    @abstractmethod
    def _close_stdin(self) -> None: ...

    @abstractmethod
    def _death(self) -> CellError:
        """Once its output has ended."""

    @abstractmethod
    def _cpu_seconds(self) -> float | None:
        """Used so far, with its children. None if that cannot be had."""

    @abstractmethod
    def freeze(self) -> None: ...

    @abstractmethod
    def thaw(self) -> None: ...

    @abstractmethod
    def remove(self) -> None:
        """End the process, frozen or not, and leave nothing of it. Safe to repeat."""

    def collect(self, folder: Path, *names: str) -> None:  # noqa: B027 (most write in place)
        """Brings what it has written to a mounted scratch folder: the named files, or all."""

    def _kernel_has_killed(self) -> bool | None:
        """For memory, since this process started."""
        return None if self._oom_kills is None else oom_kills() != self._oom_kills

    def ask(
        self, command: str, timeout: float, idle_s: float | None = None, **arguments: Any
    ) -> Reply:
        self.send(command, **arguments)
        return self.expect(command, timeout, idle_s)

    def send(self, command: str, **arguments: Any) -> None:
        # A process that has died says so when its reply is due.
        with suppress(OSError):
            self._write(json.dumps({"command": command, **arguments}).encode() + b"\n")

    def hang_up(self, timeout: float) -> bool:
        """Close its stdin, and say whether it then ends."""
        with suppress(OSError):
            self._close_stdin()
        with suppress(queue.Empty):
            return self._output.replies.get(timeout=timeout) is None
        return False

    def expect(self, event: str, timeout: float, idle_s: float | None = None) -> Reply:
        """Waits for `timeout`, but no longer than `idle_s` on a process that computes nothing."""
        reply = self._next(event, timeout, idle_s or timeout)
        if reply is None:
            raise self._death()
        if isinstance(reply, CellError):
            raise reply
        found = reply.pop("event")
        if found == "error":
            known = reply.get("status") in (Status.UNSUPPORTED, Status.OUT_OF_MEMORY)
            reason = str(reply.get("reason")).strip().partition("\n")[0][:400]
            reason = reason.encode(errors="replace").decode()
            raise CellError(Status(reply["status"]) if known else Status.FAILED, reason)
        if found != event:
            reason = f"the worker replied {found!a:.80} where {event!r} was due"
            raise CellError(Status.FAILED, reason)
        return reply

    def _next(self, event: str, timeout: float, idle_s: float) -> Reply | CellError | None:
        started = worked = monotonic()
        look_s, used = idle_s / 4, None
        while (left := started + timeout - monotonic()) > 0:
            with suppress(queue.Empty):
                replies, wait_s = self._output.replies, min(left, look_s)
                return (
                    self._guard.wait(replies, wait_s) if self._guard else replies.get(True, wait_s)
                )
            before, used = used, self._cpu_seconds()
            # The total falls when a child leaves with its share, which is a sign of life too.
            if before is None or used is None or abs(used - before) > _AT_WORK * look_s:
                worked = monotonic()
            elif monotonic() - worked >= idle_s:
                return CellError(
                    Status.TIMED_OUT,
                    f"the worker hangs: no '{event}' reply, and no use of the processor for "
                    f"{idle_s:g} s; raise --idle-timeout if it was waiting for a slow device",
                )
        reason = f"no '{event}' reply within {timeout:g} s; raise --timeout if it was at work"
        return CellError(Status.TIMED_OUT, reason)
