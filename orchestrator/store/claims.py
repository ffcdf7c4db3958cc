"""Claims on this host's devices, so that only one Fairlap at a time measures on each.

A claim is a lock on a file, which the kernel releases however its holder ends. It applies across
caches, runtimes and users.
"""

import fcntl
import getpass
import os
import platform
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.progress import Progress
from orchestrator.store import hostpaths

# $TMPDIR is not used, since it differs between users.
FOLDER = "/tmp"
_POLL_S = 0.25
FLAGS = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK


def folder() -> Path:
    return hostpaths.reach(os.environ.get("FAIRLAP_LOCK_DIR") or FOLDER)


def file_name(name: str) -> str:
    return f"fairlap-{name}.lock"


@contextmanager
def opened(name: str) -> Iterator[int]:
    """Opens a lock file.

    The filelock library is not used: it empties the file, and cannot open another user's in /tmp.
    """
    path = folder() / file_name(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            file = os.open(path, FLAGS | os.O_CREAT | os.O_EXCL)
            os.fchmod(file, 0o666)
        except FileExistsError:
            file = os.open(path, FLAGS)
        if not stat.S_ISREG((status := os.fstat(file)).st_mode) or status.st_nlink > 1:
            raise OSError(0, "it is no plain file")
    except OSError as error:
        raise FairlapError(
            f"cannot use the lock {hostpaths.shown(path)}: {error.strerror}. Remove it, or set "
            "FAIRLAP_LOCK_DIR to a folder that all who measure on this host can write to."
        ) from None
    try:
        yield file
    finally:
        os.close(file)


def try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def sign(file: int, words: str) -> None:
    # The lock is valid even if the note cannot be written, as on a full disk.
    with suppress(OSError):
        os.ftruncate(file, 0)
        os.pwrite(file, words.encode(errors="replace"), 0)


def read_note(file: int) -> str:
    return os.pread(file, 1000, 0).decode(errors="replace")


def note(from_afar: bool = False) -> str:
    """A note that tells those who wait for a device who is holding it."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"user {os.getuid()}"
    process = "Compose" if hostpaths.ROOT_VARIABLE in os.environ else f"process {os.getpid()}"
    where = f"on {platform.node()}" if from_afar else f"in {hostpaths.absolute('.')}"
    return f"{user} ({process}, {where}) since {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


def wait_for(name: str, take: Callable[[str], str | None], progress: Progress) -> None:
    """Waits for a device. `take` returns None once it has it, and else the holder's note."""
    if take(name) is None:
        return
    # Give a holder that has only just taken the lock time to write its note.
    time.sleep(_POLL_S)
    if (holder := take(name)) is None:
        return
    with progress.step(f"Waiting for {name}") as step:
        progress.say(f"{name} is being measured by {holder or 'another Fairlap'}.")
        while (holder := take(name)) is not None:
            step.detail = f"held by {holder}"
            time.sleep(_POLL_S)


def _take_device(file: int, _: str) -> str | None:
    if not try_lock(file):
        return read_note(file)
    sign(file, note())
    return None


@contextmanager
def devices(names: Iterable[str], progress: Progress) -> Iterator[None]:
    """Claims the devices in sorted order, so that two orchestrators never wait for each other."""
    with ExitStack() as held:
        for name in sorted(set(names)):
            wait_for(name, partial(_take_device, held.enter_context(opened(name))), progress)
        yield
