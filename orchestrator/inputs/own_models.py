"""`--model FILE.onnx` and `--model FILE.py:FACTORY`. None of the user's code runs here."""

import itertools
import os
import re
from pathlib import Path

from orchestrator.domain.catalog import Cost, Model, UserFiles
from orchestrator.domain.errors import UsageError
from orchestrator.sources.onnx_file import signature
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest

_FORM = re.compile(r"(?P<file>.+\.(onnx|py))(:(?P<factory>\w*))?", re.IGNORECASE | re.DOTALL)
# Beside a factory's file, what it may import or load. A change to one makes a new fixture.
_NEIGHBOURS = (".py", ".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".npz", ".json", ".yaml")
_MOST_FOLDERS = 200


def anchored(given: str, beside: str | None) -> str:
    """With its file's absolute path, if it names a file."""
    if not (parts := _FORM.fullmatch(given)):
        return given
    return hostpaths.absolute(parts["file"], beside) + given[parts.end("file") :]


def is_own(given: str) -> bool:
    return bool(_FORM.fullmatch(given))


def _neighbours(folder: Path) -> list[tuple[str, int, int]]:
    found = []
    for parent, folders, files in itertools.islice(os.walk(folder), _MOST_FOLDERS):
        if {"pyvenv.cfg", "manifest.json"} & set(files) and Path(parent) != folder:
            folders.clear()
            continue
        folders[:] = sorted(n for n in folders if not n.startswith((".", "__pycache__", "results")))
        for path in (Path(parent, name) for name in sorted(files) if name.endswith(_NEIGHBOURS)):
            if path.is_file() and os.access(path, os.R_OK):
                stat = path.stat()
                found.append((str(path.relative_to(folder)), stat.st_size, stat.st_mtime_ns))
    return found


def _factory(given: str, file: Path, name: str | None) -> Model:
    if not name:
        raise UsageError(f"it needs the factory's name. Write {file.name}:FUNCTION")
    neighbours = _neighbours(file.parent)
    code = [file, *(file.parent / each for each, *_ in neighbours if each.endswith(".py"))]
    return Model(
        name=f"{file.name}:{name}",
        about=given,
        reference="pytorch",
        format="torch",
        file=UserFiles(shown=given, path=file, sha256=digest(list(map(file_digest, code)))),
        surroundings=digest(neighbours),
        factory=name,
    )


def _onnx(given: str, file: Path) -> Model:
    found = signature.signature(file)
    files = [hostpaths.followed(file.parent / name) for name in (file.name, *found.data_files)]
    firsts = [shape[0] for shape in found.inputs.values() if len(shape) > 1]
    side = None
    match list(found.inputs.values()):
        case [[_, 3, int(height), int(width)]] if height == width:
            side = height
    return Model(
        name=file.name,
        about=given,
        reference="onnxruntime",
        format="onnx",
        file=UserFiles(shown=given, path=file, sha256=digest(list(map(file_digest, files)))),
        data_files=found.data_files,
        inputs=found.inputs,
        batch=firsts[0] if firsts and isinstance(firsts[0], int) else 1,
        image_size=side,
        cost=Cost(parameters=sum(each.stat().st_size for each in files) // 4),
    )


def find(given: str) -> Model:
    """`given` is anchored."""
    parts = _FORM.fullmatch(given)
    assert parts
    named = Path(parts["file"])
    # The folder's links are followed and the file's are not: a hub's cache names files by hash.
    file = hostpaths.reach(named.parent) / named.name
    try:
        if not hostpaths.followed(file).is_file():
            raise UsageError("there is no such file. Check its path")
        if named.suffix.lower() == ".py":
            return _factory(given, file, parts["factory"])
        if parts["factory"] is not None:
            raise UsageError("an ONNX file has no factory. Give its path alone")
        return _onnx(given, file)
    except UsageError as error:
        raise UsageError(f"--model: cannot use {parts['file']}: {error}.") from None
