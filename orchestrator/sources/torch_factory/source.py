"""Finds a factory and the files around it. The user's code runs only in workers."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Framework, Model, UserFiles
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import Case
from orchestrator.sources.file_source import FileSource
from orchestrator.store.files import digest, file_digest

# What a factory may import or load from beside its file. A change to one makes a new fixture.
_NEIGHBOURS = (".py", ".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".npz", ".json", ".yaml")
_SKIPPED_FOLDERS = (".", "__pycache__", "results")
_MOST_FOLDERS = 200


def _neighbours(folder: Path) -> list[tuple[str, int, int]]:
    """The path, size and modification time of each file that the factory may load.

    Virtual environments and result folders are left out.
    """
    neighbours = []
    for parent, folders, files in itertools.islice(os.walk(folder), _MOST_FOLDERS):
        if {"pyvenv.cfg", "manifest.json"} & set(files) and Path(parent) != folder:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(_SKIPPED_FOLDERS))
        for path in (Path(parent, name) for name in sorted(files) if name.endswith(_NEIGHBOURS)):
            if path.is_file() and os.access(path, os.R_OK):
                stat = path.stat()
                neighbours.append((str(path.relative_to(folder)), stat.st_size, stat.st_mtime_ns))
    return neighbours


class TorchFactory(FileSource):
    format = "torch"
    description = "a PyTorch module or its export"
    suffix = ".py"
    runs_user_code = True

    def read(self, given: str, file: Path, member: str | None) -> Model:
        if not member:
            raise UsageError(f"it needs the factory's name. Write {file.name}:FUNCTION")
        neighbours = _neighbours(file.parent)
        code = [file, *(file.parent / name for name, *_ in neighbours if name.endswith(".py"))]
        return Model(
            name=f"{file.name}:{member}",
            about=given,
            reference="pytorch",
            format="torch",
            file=UserFiles(shown=given, path=file, sha256=digest(list(map(file_digest, code)))),
            surroundings=digest(neighbours),
            factory=member,
        )

    def axis_names(self, model: Model) -> None:
        return None

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        return {"axes": dict(axes), "shapes": {}}

    def folder_for_reference(self, model: Model, staging: Path) -> Path:
        assert model.file
        return model.file.path.parent

    def folder_for_worker(self, model: Model, framework: Framework) -> Path | None:
        assert model.file
        return model.file.path.parent if self.format in framework.reads else None


SOURCE = TorchFactory()
