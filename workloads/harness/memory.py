"""This process's peak resident memory, where Linux tells it."""

import re
from contextlib import suppress
from pathlib import Path


def reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")


def peak_bytes() -> int:
    """The peak since the last reset, or 0 if this system does not report it."""
    with suppress(OSError):
        if match := re.search(
            r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text(encoding="utf-8")
        ):
            return int(match[1]) * 1024
    return 0
