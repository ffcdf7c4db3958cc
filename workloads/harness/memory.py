"""This process's peak resident memory, where Linux tells it."""

import re
from contextlib import suppress
from pathlib import Path


def reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")


def peak_bytes() -> int:
    """0 where it is not known."""
    with suppress(OSError):
        if found := re.search(
            r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text(encoding="utf-8")
        ):
            return int(found[1]) * 1024
    return 0
