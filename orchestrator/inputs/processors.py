"""Finding a model's tokeniser or processor, which only the fixture maker runs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.store import hostpaths

Kind = Literal["arrays", "sentences", "images", "audio"]

_TOKENIZER = "tokenizer.json"
_OLDER_TOKENIZERS = ("tokenizer_config.json", "vocab.txt", "vocab.json", "spiece.model")
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_CONFIG = "config.json"
_TOKENIZER_FILES = ("tokenizer*", "vocab*", "merges.txt", "*.model", "*tokens*.json", "bpe.codes")


@dataclass(frozen=True)
class Processor:
    # The library that runs it: transformers, tokenizers or timm.
    library: str
    # The files that the library reads, by name.
    files: dict[str, Path]


def _folders(model: Model) -> list[Path]:
    """The model's folder, and the one above it, since the hub keeps ONNX files in onnx/."""
    if not model.file:
        return []
    path = model.file.path
    if model.format == "hub":
        return [path]
    return [path, path.parent] if path.is_dir() else [path.parent, path.parent.parent]


def _files(folder: Path, patterns: tuple[str, ...]) -> dict[str, Path]:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    followed = {p.name: hostpaths.followed(p) if p.is_symlink() else p for p in paths}
    return {name: path for name, path in followed.items() if path.is_file()}


def _config(model: Model) -> dict[str, Any]:
    """The settings in the model's config.json. Another program's file of that name gives none."""
    for folder in _folders(model):
        for file in _files(folder, (_CONFIG,)).values():
            try:
                config = json.loads(file.read_bytes())
            except (OSError, ValueError):
                return {}
            return config if isinstance(config, dict) else {}
    return {}


def class_names(model: Model) -> dict[int, str]:
    config = _config(model)
    names = config.get("id2label") or config.get("label_names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names or ())
    return {int(number): str(name) for number, name in pairs if str(number).isdecimal()}


def _in_folder(folder: Path, kind: Kind, model: Model) -> Processor | None:
    is_from_hub = model.format == "hub"
    # A hub model's tokeniser or processor may be code of its own, which runs only if it is trusted.
    settings = (_CONFIG, "*.py") if is_from_hub else (_CONFIG,)
    if kind == "sentences":
        if not is_from_hub and _files(folder, (_TOKENIZER,)):
            return Processor("tokenizers", _files(folder, (_TOKENIZER, "tokenizer_config.json")))
        if _files(folder, (_TOKENIZER, *_OLDER_TOKENIZERS) if is_from_hub else ()):
            return Processor("transformers", _files(folder, (*_TOKENIZER_FILES, *settings)))
    elif kind == "images" and is_from_hub and "pretrained_cfg" in _config(model):
        return Processor("timm", _files(folder, (_CONFIG,)))
    elif _files(folder, _PROCESSORS):
        return Processor("transformers", _files(folder, (*_PROCESSORS, *settings)))
    return None


def find(model: Model, kind: Kind) -> Processor | None:
    """The model's own way to turn this kind of data into inputs, or None if it needs none."""
    if kind == "arrays":
        return None
    for folder in _folders(model):
        if processor := _in_folder(folder, kind, model):
            return processor
    if kind == "images":
        return None
    tool, file = ("tokeniser", _TOKENIZER) if kind == "sentences" else ("processor", _PROCESSORS[0])
    remedy = f"Put its {file} with it" if model.file else "Give a hub id to --model"
    raise UsageError(
        f"--inputs holds {kind}, and {model.name} has no {tool} for them. {remedy}, or give "
        "the model's inputs as arrays in an .npz file."
    )
