"""Telling a full disk from a fault of the contender's."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.domain.work import CellError, Status
from orchestrator.store.files import DISK_FULL, is_disk_full
from orchestrator.store.full_disk import disk_is_full, full_folder

_NO_ROOM_BYTES = 100_000


@contextmanager
def blaming_a_full_disk(folder: Path) -> Iterator[None]:
    """Turns a failure that a full disk caused into a CellError that is not the contender's fault.

    Not every program says why a write failed, so the free space is checked too.
    """
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise _full(full_folder(error) or folder, error.strerror or DISK_FULL) from None
    except CellError as error:
        if error.status == Status.FAILED and (
            DISK_FULL in error.reason or shutil.disk_usage(folder).free < _NO_ROOM_BYTES
        ):
            error.reason, error.outside = _full(folder, error.reason).reason, True
        raise


def _full(folder: Path, said: str) -> CellError:
    reason = f"{disk_is_full(folder)}; make room, as with `orchestrate clean`: {said}"
    return CellError(Status.FAILED, said if "disk is full" in said else reason, outside=True)
