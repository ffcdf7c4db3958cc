"""Writing files whole or not at all, and naming things by their content."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# The words with which other programs report a full disk.
DISK_FULL = "No space left on device"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """An error from writing to an open file names no file. This makes it name `path`."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with writing_to(path), partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            # Without this, a power cut could leave an empty file under the new name.
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_disk_full(error: BaseException) -> bool:
    numbers = (errno.ENOSPC, errno.EDQUOT)
    if isinstance(error, shutil.Error):
        # copytree keeps only the text of the errors that it meets.
        return any(f"[Errno {number}]" in str(error) for number in numbers)
    return isinstance(error, OSError) and error.errno in numbers


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def host_id(name: str) -> str:
    """What a result holds in the place of a host's name."""
    return digest(name)[:12]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def source_files(folder: Path) -> Iterator[Path]:
    """A folder's files in sorted order, without hidden files and folders, bytecode and results/."""
    paths = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        # Results may be written into a contender's own folder.
        folders[:] = [name for name in folders if Path(parent, name) != folder / "results"]
        paths += [Path(parent, name) for name in files if not name.startswith(".")]
    yield from (path for path in sorted(paths) if path.is_file())


def folder_digest(*folders: Path) -> str:
    return digest(
        [(path.relative_to(f), file_digest(path)) for f in folders for path in source_files(f)]
    )
