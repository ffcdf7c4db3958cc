"""Locks this host's devices on behalf of a remote orchestrator, until stdin closes."""

import fcntl
import json
import os
import stat
import sys
from contextlib import suppress
from functools import cache

from workloads.harness.channel import Channel, folder


@cache
def _opened(name: str) -> int:
    """Opens a lock file. A new one is made writable for all, so that every user can lock it."""
    path, flags = folder("locks") / name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(FileExistsError):
        os.close(os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o666))
    file = os.open(path, flags)
    if not stat.S_ISREG((status := os.fstat(file)).st_mode) or status.st_nlink > 1:
        sys.exit(f"the lock {name} is no plain file; remove it on the engine's host")
    return file


def main() -> None:
    channel = Channel()
    os.umask(0)
    for request in map(json.loads, sys.stdin):
        file = _opened(request["file"])
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(file, 1000, 0).decode(errors="replace")
            channel.reply("take", taken=False, holder=holder)
            continue
        with suppress(OSError):
            os.ftruncate(file, 0)
            os.pwrite(file, request["note"].encode(errors="replace"), 0)
        channel.reply("take", taken=True)


if __name__ == "__main__":
    main()
