"""Saying which folder is on the disk that has filled up."""

import shutil
from pathlib import Path

from orchestrator.store import hostpaths


def full_folder(error: OSError) -> Path | None:
    """The folder that was being written to, if the error tells."""
    if isinstance(error, shutil.Error):
        # copytree gathers a source, a destination and a message for each file that failed.
        return Path(error.args[0][0][1]).parent
    written = error.filename2 or error.filename
    return Path(written).parent if isinstance(written, str | Path) else None


def disk_is_full(folder: Path) -> str:
    return f"the disk is full at {hostpaths.shown(folder)}"
