"""Finds the orchestrators on this host that died without cleaning up, by their lock files."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.store.claims import (
    FLAGS,
    file_name,
    folder,
    opened,
    read_note,
    sign,
    try_lock,
)


@contextmanager
def living(owner: str, runtime: str) -> Iterator[None]:
    """Held while an orchestrator may have workers. Its file stays until `forget` removes it."""
    with opened(f"owner-{owner}") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        sign(file, runtime)
        yield


def dead_owners() -> dict[str, str]:
    """The orchestrators that ended without clearing up, each with its runtime."""
    dead = {}
    for path in folder().glob("fairlap-owner-*.lock"):
        with suppress(OSError), os.fdopen(os.open(path, FLAGS), "rb") as file:
            # An empty file belongs to an orchestrator that is still starting.
            if (runtime := read_note(file.fileno())) and try_lock(file.fileno()):
                dead[path.stem.removeprefix("fairlap-owner-")] = runtime
    return dead


def forget(owner: str) -> None:
    with suppress(OSError):
        (folder() / file_name(f"owner-{owner}")).unlink()
