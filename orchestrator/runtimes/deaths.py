"""Why a worker ended, from its exit code."""

import re
import signal
from pathlib import Path

from orchestrator.domain.work import CellError, Status

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def oom_kills() -> int | None:
    """How many processes this kernel has killed for want of memory, in any control group."""
    try:
        counted = re.search(
            r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(encoding="utf-8"), re.MULTILINE
        )
    except OSError:
        return None
    return int(counted[1]) if counted else None


def explain(code: int, for_memory: bool | None, last_line: str) -> CellError:
    """The error for a worker that has ended.

    `code` is negative if a signal ended it. `for_memory` says whether the kernel killed it because
    memory ran out, and is None if that cannot be known.
    """
    if -code == signal.SIGKILL and for_memory is False:
        return CellError(
            Status.FAILED,
            "the worker was killed from outside, not by the kernel for memory: by a user, a "
            "stopping engine, or a daemon such as systemd-oomd",
            outside=True,
        )
    if -code == signal.SIGKILL:
        how = "for want of memory" if for_memory else "which as a rule means that memory ran out"
        return CellError(Status.OUT_OF_MEMORY, f"the worker was killed, {how}; lower --batch")
    if -code == signal.SIGILL:
        return CellError(
            Status.FAILED,
            "the worker met an illegal instruction: it or its library was compiled for another "
            "processor; use one built on this machine",
        )
    ending = f"ended by signal {-code}" if code < 0 else f"exited with code {code}"
    reason = f"the worker {ending}" + (f": {last_line}" if last_line else "")
    return CellError(Status.FAILED, reason, outside=-code in _STOP_SIGNALS)
