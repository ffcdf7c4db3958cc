"""Folders in the cache that hold just the files of one model, to be mounted into workers.

The model's own folder would not do. Its files may be links that lead out of any mounted folder, as
those in the hub's cache do, and a remote engine would be sent whatever else it holds.
"""

import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from orchestrator.store.cache import Cache
from orchestrator.store.files import digest


def path_for(*identity: object) -> Path:
    return Cache().root / "models" / digest(*identity)[:16]


def fill(folder: Path, files: Mapping[str, Path]) -> None:
    """Adds the files that the folder lacks, under their names. Each appears whole or not at all."""
    for name, source in files.items():
        target = folder / name
        if target.exists():
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}")
        try:
            try:
                os.link(source.resolve(), partial)
            except OSError:
                # The file is on another file system, or belongs to another user.
                shutil.copyfile(source, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def copied_bytes(folder: Path, files: Mapping[str, Path]) -> int:
    """The size of the files that `fill` would have to copy, being on another file system."""
    device = Cache().folder().stat().st_dev
    stats = (source.stat() for name, source in files.items() if not (folder / name).exists())
    return sum(stat.st_size for stat in stats if stat.st_dev != device)


def path_holding(files: Mapping[str, Path]) -> Path:
    stats = {name: (path, path.stat()) for name, path in files.items()}
    return path_for({n: (path, s.st_size, s.st_mtime_ns) for n, (path, s) in stats.items()})


def holding(files: Mapping[str, Path]) -> Path:
    """A folder with these files, as they are now, and nothing else."""
    folder = path_holding(files)
    fill(folder, files)
    return folder
