"""Saves a factory's model as its weights and the user's own files that build it."""

import ast
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from workloads.export.saved import Saved
from workloads.harness.channel import folder
from workloads.pytorch import factories, flat
from workloads.pytorch.loaders import factory as loader
from workloads.pytorch.loaders import nested

_opened: set[str] = set()


def record() -> dict[str, Any]:
    """What the fixture says of the user's module. It is empty for a built-in model."""
    file = folder("fixture") / factories.RECORD
    return json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}


def exists() -> bool:
    """Whether the model comes from a factory."""
    return "call" in record() and factories.Call(**record()["call"]).format == "torch"


def note_opened_files() -> None:
    """From now on, notes the files that Python opens. They show what a factory depends on."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path):
            _opened.add(str(arguments[0]))

    sys.addaudithook(note)


def _users_files() -> list[Path]:
    """The files in the factory's folder that it has read, without any installed packages."""
    modules = [vars(module).get("__file__") for module in list(sys.modules.values()) if module]
    files = {Path(os.path.normpath(name)) for name in (*_opened, *modules) if isinstance(name, str)}
    # The user's folder may also hold Fairlap's cache, or an environment.
    others = (sys.prefix, Path(flat.__file__).parents[1], folder("fixture"), folder("out"))
    return [
        file
        for file in sorted(files)
        if file.is_relative_to(folder("model")) and file.is_file() and file.suffix != ".pyc"
        if not any(file.is_relative_to(other) for other in (*others, folder("cache")))
    ]


def _imported_by(files: list[Path]) -> list[str]:
    """The installed packages that are loaded now, and that the user's code names."""
    named = set()
    for file in (file for file in files if file.suffix == ".py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                named |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                named.add(node.module.partition(".")[0])
    return sorted(named & sys.modules.keys())


def save(model: torch.nn.Module, saved: Saved, target: Path) -> Saved:
    call, files = factories.Call(**record()["call"]), _users_files()
    for file in files:
        copy = target / "code" / file.relative_to(folder("model"))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    shutil.copyfile(flat.__file__, target / "flat.py")
    is_nested = isinstance(model.module, nested.Nested)
    if is_nested:
        shutil.copyfile(nested.__file__, target / "nested.py")
    torch.save({name: v.cpu() for name, v in model.state_dict().items()}, target / "weights.pt")
    factory = {
        "file": call.file,
        "function": call.name,
        "arguments": loader._arguments(loader._function(call), call),
        "has_nested_inputs": is_nested,
        "seed": call.seed % 2**32,
    }
    return replace(
        saved,
        format="torch_factory",
        imports=_imported_by(files),
        settings=saved.settings | {"factory": factory},
    )
