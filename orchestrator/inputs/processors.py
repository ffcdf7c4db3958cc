"""Finding a model's tokeniser or processor, which only the fixture maker runs."""

import json
import re
from collections.abc import Iterable, Iterator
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
# These are exact names, since an export copies the files out of a folder that may hold others.
_TOKENIZER_FILES = (
    *(_TOKENIZER, *_OLDER_TOKENIZERS, "added_tokens.json", "special_tokens_map.json"),
    *("merges.txt", "bpe.codes", "normalizer.json", "entity_vocab.json", "target_vocab.json"),
    *("vocab-src.json", "vocab-tgt.json", "source.spm", "target.spm", "spm.model"),
    *("spm_char.model", "sentencepiece.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
_MOST_SETTINGS_BYTES = 50_000_000
_RELATIVE_IMPORT = re.compile(r"^\s*from\s+\.(\w*)\s+import\s+(\([^)]*\)|.*)", re.MULTILINE)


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


def _files(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """Those of the files that the folder has."""
    paths = (folder / name for name in sorted(names))
    followed = {p.name: hostpaths.followed(p) if p.is_symlink() else p for p in paths}
    return {name: path for name, path in followed.items() if path.is_file()}


def _settings(file: Path) -> dict[str, Any]:
    """A file's JSON object. It may be another program's file, so anything else counts as empty."""
    try:
        is_small = file.stat().st_size <= _MOST_SETTINGS_BYTES
        settings = json.loads(file.read_bytes()) if is_small else None
    except (OSError, ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _config(*folders: Path) -> dict[str, Any]:
    """The settings in the first config.json of these folders."""
    files = (file for folder in folders for file in _files(folder, (_CONFIG,)).values())
    return next(map(_settings, files), {})


def class_names(model: Model) -> dict[int, str]:
    config = _config(*_folders(model))
    names = config.get("id2label") or config.get("label_names")
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict):
        return {}
    return {int(key): str(name) for key, name in names.items() if re.fullmatch(r"\d{1,9}", key)}


def _named_modules(settings: dict[str, Any]) -> Iterator[str]:
    """The modules in an `auto_map`, without those of the model itself."""
    auto_map = settings.get("auto_map")
    entries = auto_map if isinstance(auto_map, dict) else {"AutoTokenizer": auto_map}
    for auto_class, entry in entries.items():
        # A tokeniser has a list of its slow and its fast class.
        for reference in entry if isinstance(entry, list) else [entry]:
            if isinstance(reference, str) and "AutoModel" not in auto_class:
                yield reference.rpartition(".")[0]


def _code(folder: Path, files: dict[str, Path]) -> dict[str, Path]:
    """The Python files that the settings among `files` name, and those that they import."""
    settings = (_settings(path) for name, path in files.items() if name.endswith(_CONFIG))
    pending = [module for one in settings for module in _named_modules(one)]
    code: dict[str, Path] = {}
    while pending:
        name = f"{pending.pop()}.py"
        if name in code or not re.fullmatch(r"[\w-]{1,200}\.py", name):
            continue
        for path in _files(folder, (name,)).values():
            code[name] = path
            source = path.read_text(encoding="utf-8-sig", errors="replace")
            for module, members in _RELATIVE_IMPORT.findall(source):
                pending += [module] if module else re.findall(r"\w+", re.sub("#.*", "", members))
    return code


def _of_transformers(folder: Path, names: tuple[str, ...], model: Model) -> Processor:
    is_models_config = model.format == "hub" or "model_type" in _config(folder)
    files = _files(folder, (*names, _CONFIG) if is_models_config else names)
    code = _code(folder, files) if model.loading.get("trust_remote_code") else {}
    return Processor("transformers", files | code)


def _in_folder(folder: Path, kind: Kind, model: Model) -> Processor | None:
    is_from_hub = model.format == "hub"
    if kind == "sentences":
        if not is_from_hub and _files(folder, (_TOKENIZER,)):
            return Processor("tokenizers", _files(folder, (_TOKENIZER, "tokenizer_config.json")))
        if _files(folder, (_TOKENIZER, *_OLDER_TOKENIZERS) if is_from_hub else ()):
            return _of_transformers(folder, _TOKENIZER_FILES, model)
    elif kind == "images" and is_from_hub and "pretrained_cfg" in _config(folder):
        return Processor("timm", _files(folder, (_CONFIG,)))
    elif _files(folder, _PROCESSORS):
        return _of_transformers(folder, _PROCESSORS, model)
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
