"""Which of a repository's or a folder's files make up its model.

The text of a UsageError here completes the sentence "Cannot use MODEL: ...".
"""

import json
from collections.abc import Callable, Collection
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from orchestrator.domain.errors import UsageError

CONFIG, MODULES = "config.json", "modules.json"
# The weights of a folder are the first of these that it has, as the libraries choose them.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_INDEX = ".index.json"
# The settings of a model, its tokeniser and its processor.
_SETTINGS = (
    *("*config*.json", MODULES, "tokenizer*.json", "added_tokens.json", "special_tokens_map.json"),
    *("*vocab*.txt", "*vocab*.json", "merges.txt", "normalizer.json"),
    *("*.model", "*.spm", "*.tiktoken", "*.codes", "*.jinja"),
)
_MOST_JSON_BYTES = 50_000_000

# Gives the path of one of the model's files by its name.
Locate = Callable[[str], Path]


def read_json(path: Path, name: str, kind: type = dict) -> Any:
    if path.stat().st_size > _MOST_JSON_BYTES:
        raise UsageError(f"its {name} is over {_MOST_JSON_BYTES // 10**6} MB. Save the model again")
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"its {name} is not JSON in UTF-8 ({error}). Save it again") from None
    if not isinstance(content, kind):
        raise UsageError(f"its {name} does not describe a model. Save the model again")
    return content


def _inside(name: object, named_in: str) -> str:
    path = PurePosixPath(name) if isinstance(name, str) else None
    if path is None or path.is_absolute() or ".." in path.parts:
        raise UsageError(
            f"its {named_in} names {name!r:.80}, which is no path inside the model's folder. "
            "Save the model again"
        )
    return str(path)


def module_folders(names: Collection[str], locate: Locate) -> list[str]:
    """The folders of a sentence-transformers model's modules, in order. Any other model has one."""
    if MODULES not in names:
        return ["."]
    modules = read_json(locate(MODULES), MODULES, list)
    paths = (module.get("path") if isinstance(module, dict) else module for module in modules)
    return [_inside(path, MODULES) for path in paths] or ["."]


def _under(folders: list[str], names: Collection[str]) -> list[PurePosixPath]:
    """The files at the top, and those anywhere in the modules' own folders."""
    below = tuple(f"{folder}/" for folder in folders)
    return [PurePosixPath(n) for n in sorted(names) if "/" not in n or n.startswith(below)]


def settings(folders: list[str], names: Collection[str], with_code: bool) -> list[str]:
    """The small files that are needed, which include the lists of shards."""
    patterns = (*_SETTINGS, *(name for name in _WEIGHTS if name.endswith(_INDEX)))
    # A tokeniser with code of its own may keep its vocabulary in any format.
    patterns += ("*.py", "*vocab*") if with_code else ()
    files = _under(folders, names)
    return [str(file) for file in files if any(fnmatch(file.name, p) for p in patterns)]


def _shards(index: PurePosixPath, names: Collection[str], locate: Locate) -> list[str]:
    weight_map = read_json(locate(str(index)), str(index)).get("weight_map")
    if not (weight_map and isinstance(weight_map, dict)):
        raise UsageError(f"its {index} lists no shards. Save the model again")
    shards = sorted({str(index.parent / _inside(n, str(index))) for n in weight_map.values()})
    if missing := [name for name in shards if name not in names]:
        raise UsageError(
            f"it lacks {len(missing)} of its {len(shards)} shards, such as {missing[0]}. Download "
            "the whole model"
        )
    return shards


def weights(folders: list[str], names: Collection[str], locate: Locate) -> list[str]:
    """One set of weights for each folder that has any."""
    chosen = []
    for folder in dict.fromkeys(file.parent for file in _under(folders, names)):
        present = [folder / name for name in _WEIGHTS if str(folder / name) in names]
        for file in present[:1]:
            chosen += _shards(file, names, locate) if file.name.endswith(_INDEX) else [str(file)]
    return chosen


def why_no_model(names: Collection[str]) -> str:
    """What to say where the settings or the weights of a PyTorch model are missing."""
    if "adapter_config.json" in names:
        return (
            "it is an adapter for another model. Merge the two with PEFT's merge_and_unload, save "
            "the result, and give that folder"
        )
    for ending, advice in ((".onnx", "ONNX file"), (".keras", "Keras file")):
        if files := sorted((name for name in names if name.endswith(ending)), key=len):
            return f"it has no PyTorch model. Give the path of its {advice}, such as {files[0]}"
    if CONFIG not in names and MODULES not in names:
        return (
            f"it has no {CONFIG}, so it is no model of transformers, sentence-transformers or "
            "timm. Give the folder that save_pretrained wrote, or write a factory"
        )
    return f"it has neither {_WEIGHTS[0]} nor {_WEIGHTS[2]}. Save its weights under such a name"
