"""Moving folders to and from an engine that cannot see our disk."""

import re
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from docker import types
from docker.errors import NotFound

from orchestrator.domain import limits
from orchestrator.domain.work import CellError, Status
from orchestrator.runtimes.docker.engine import LABEL, Engine
from orchestrator.runtimes.process import Mount
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store.files import digest, source_files

VOLUME_PREFIX = "fairlap-"
# A volume holds the folder's files, and a marker that is copied last to show that it is complete.
FILES, _WHOLE = "files", "whole"
_ANNOUNCED_FROM_BYTES = 20_000_000


def upload(engine: Engine, container: str, files: dict[str, Path | None], spool: Path) -> None:
    """Copies files into a container, where they belong to the container's user.

    `files` maps each absolute path in the container to a local file, or to None for a folder.
    """
    uid, gid = map(int, engine.user.split(":"))
    with tempfile.TemporaryFile(dir=spool) as spooled:
        with tarfile.open(fileobj=spooled, mode="w") as archive:
            for name, path in files.items():
                entry = tarfile.TarInfo(name.lstrip("/"))
                entry.uid, entry.gid, entry.mode = uid, gid, 0o755
                if path is None:
                    entry.type = tarfile.DIRTYPE
                    archive.addfile(entry)
                    continue
                entry.size, entry.mtime = path.stat().st_size, path.stat().st_mtime
                with path.open("rb") as file:
                    archive.addfile(entry, file)
        spooled.seek(0)
        engine.api.put_archive(container, "/", spooled)


def listed(folder: Path, inside: str) -> dict[str, Path | None]:
    """Lists a folder's contents in the form that `upload` takes."""
    files: dict[str, Path | None] = {inside: None}
    for path in source_files(folder):
        name = path.relative_to(folder)
        files |= {f"{inside}/{parent}": None for parent in reversed(name.parents[:-1])}
        files[f"{inside}/{name}"] = path
    return files


def download(engine: Engine, container: str, inside: str, target: Path) -> None:
    """Copies a file or a folder out of a container, if it exists.

    Only regular files are copied, since a link could lead anywhere.
    """
    try:
        chunks, _ = engine.api.get_archive(container, inside)
    except NotFound:
        return
    with tempfile.TemporaryFile(dir=target.parent) as spooled:
        spooled.writelines(chunks)
        spooled.seek(0)
        with tarfile.open(fileobj=spooled) as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts[1:]
                if member.isfile() and ".." not in parts and (file := archive.extractfile(member)):
                    (path := target.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as out:
                        shutil.copyfileobj(file, out)


class Volumes:
    """The volumes that stand in for mounted folders on a remote engine.

    A read-only folder is copied into a volume once. A writable folder is not copied: it gets an
    empty volume that stays on the engine, which suits a compiler's cache.
    """

    def __init__(self, engine: Engine, workshop: Workspace, labels: dict[str, str]) -> None:
        self._engine = engine
        self._workspace = workshop
        self._labels = labels
        self._filled: set[str] = set()
        # The volumes chosen for the user's folders. They are remembered, since a log file in such a
        # folder may change from one worker to the next.
        self._names: dict[Path, str] = {}

    def volume(self, mount: Mount, image: str) -> str:
        """Returns the folder's volume. Filling it takes a container, of any `image`."""
        if mount.path in self._names:
            return self._names[mount.path]
        paths = [] if mount.writable else list(source_files(mount.path))
        stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        key = digest(self._labels[LABEL], self._engine.user, mount.path, stamps)[:16]
        name = f"{VOLUME_PREFIX}{re.sub(r'[^a-zA-Z0-9.-]', '_', mount.path.name)[:60]}-{key}"
        if name not in self._filled:
            with self._workspace.cache.making(name):
                self._fill(name, mount, image, sum(size for _, size, _ in stamps))
            self._filled.add(name)
        if not mount.path.is_relative_to(self._workspace.cache.root):
            self._names[mount.path] = name
        return name

    def _fill(self, name: str, mount: Mount, image: str, size: int) -> None:
        api, workshop = self._engine.api, self._workspace
        if size > limits.COPIED_BYTES and not mount.path.is_relative_to(workshop.cache.root):
            raise CellError(
                Status.FAILED,
                f"{mount.path} holds over {limits.COPIED_BYTES // 10**9} GB, and would be copied "
                "to the engine whole; give the model a folder of its own",
            )
        api.create_volume(name, labels={LABEL: self._labels[LABEL]})
        helper = api.create_container(
            image,
            entrypoint=["true"],
            labels=self._labels,
            host_config=api.create_host_config(
                mounts=[types.Mount("/volume", name)], network_mode="none"
            ),
        )["Id"]
        try:
            if not self._is_whole(helper):
                if size > _ANNOUNCED_FROM_BYTES:
                    workshop.progress.say(f"Copying {size / 1e6:.0f} MB to the engine.")
                inside = f"/volume/{FILES}"
                files = {} if mount.writable else listed(mount.path, inside)
                files = {inside: None, **files, f"/volume/{_WHOLE}": None}
                upload(self._engine, helper, files, workshop.scratch)
        finally:
            self._engine.remove(helper)

    def _is_whole(self, helper: str) -> bool:
        try:
            return bool(list(self._engine.api.get_archive(helper, f"/volume/{_WHOLE}")[0]))
        except NotFound:
            return False
