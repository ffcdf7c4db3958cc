"""The folder that an export goes to. Nothing of the user's is ever overwritten."""

import os
import shutil
import uuid
from pathlib import Path

from orchestrator.domain.errors import UsageError
from orchestrator.store import hostpaths


def free_folder(given: str) -> Path:
    """Where this process finds the folder, which must be new or empty, and writable."""
    if not given.strip():
        raise UsageError("--to is empty. Give a folder.")
    folder = hostpaths.reach(hostpaths.absolute(given))
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):  # noqa: PTH112 (never raises)
        raise UsageError(
            f"--to: {hostpaths.shown(nearest)} is no folder that you may write to. Give another."
        )
    if nearest == folder and any(folder.iterdir()):
        raise UsageError(
            f"{hostpaths.shown(folder)} already holds files, which Fairlap does not overwrite. "
            "Remove it, or give a new or empty folder with --to."
        )
    return folder


def fill(given: str, source: Path) -> Path:
    """Moves the contents of `source` to the folder. If the disk fills up, none of them stay."""
    folder = free_folder(given)
    partial = folder / f".partial-{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        shutil.move(source, partial)
        for entry in partial.iterdir():
            entry.rename(folder / entry.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder
