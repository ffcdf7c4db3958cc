"""The cache: everything that Fairlap can make again, such as environments, fixtures and tuning."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from orchestrator.store import shipped
from orchestrator.store.files import digest, folder_digest, source_files

# What `clean` removes. locks/ is not among them: a lock is a pin, and cannot be made again.
DISPOSABLE = (
    "ceilings",
    "code",
    "compiled",
    "converted",
    "downloads",
    "environments",
    "fixtures",
    "images",
    "logs",
    "models",
    "races",
)


class Cache:
    def __init__(self) -> None:
        parent = os.environ.get("FAIRLAP_CACHE_DIR")
        self.root = (
            Path(parent).absolute() / "fairlap"
            if parent
            else platformdirs.user_cache_path("fairlap")
        )

    def folder(self, *names: str) -> Path:
        path = self.root.joinpath(*names)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def making(self, name: str) -> FileLock:
        """A lock to hold while making something, so that two orchestrators do not both make it."""
        return FileLock(self.folder("busy") / f"{name}.lock")

    @cached_property
    def workloads_sha256(self) -> str:
        return folder_digest(shipped.workloads())

    @cached_property
    def code(self) -> Path:
        """A folder with a snapshot of workloads/, which can be mounted and no edit changes."""
        return self.snapshot(shipped.workloads(), self.workloads_sha256).parent

    def snapshot(self, source: Path, sha256: str) -> Path:
        copy = self.folder("code") / f"{sha256[:16]}-{digest(source.name)[:4]}"
        with self.making("code"):
            if not copy.exists():
                partial = copy.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                for file in source_files(source):
                    target = partial / source.name / file.relative_to(source)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, target)
                partial.rename(copy)
        return copy / source.name

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """This orchestrator's temporary folder. Its lock tells others that the owner is alive."""
        path = self.folder("scratch") / uuid.uuid4().hex[:12]
        with FileLock(path.with_suffix(".lock")):
            try:
                path.mkdir()
                yield path
            finally:
                self._drop(path.name)

    def _drop(self, owner: str) -> None:
        shutil.rmtree(self.folder("scratch") / owner, ignore_errors=True)
        (self.folder("scratch") / f"{owner}.lock").unlink(missing_ok=True)

    def living_owners(self) -> set[str]:
        """The names of the scratch folders in use. Those of dead orchestrators are removed."""
        living = set()
        for lock in self.folder("scratch").glob("*.lock"):
            try:
                with FileLock(lock, timeout=0):
                    self._drop(lock.stem)
            except Timeout:
                living.add(lock.stem)
        return living
