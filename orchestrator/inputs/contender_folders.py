"""`--contender-dir`: a manifest, requirements and an adapter, made into a framework."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import yaml
from pydantic import Field, StringConstraints, ValidationError

from orchestrator.domain import limits
from orchestrator.domain.catalog import (
    Flavour,
    Format,
    Framework,
    GenerationSupport,
    PathSpec,
    Spec,
    UserFiles,
)
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.registry import TASK_NAMES
from orchestrator.domain.work import BEST
from orchestrator.domain.work_values import PRECISIONS
from orchestrator.store import documents, hostpaths
from orchestrator.store.files import folder_digest, source_files

MANIFEST = "manifest.yaml"
# It becomes part of an image's name and of files' names.
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+([_-][a-z0-9]+)*$", max_length=40)]
Device = Literal["cpu", "cuda"]
if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[TASK_NAMES]


class ContenderPath(Spec):
    about: str = ""
    devices: list[Device] = Field(["cpu", "cuda"])
    precisions: list[str] = Field([])
    tasks: list[TaskName] = Field(["inference"])
    settings: dict[str, Any] = Field({})
    env: dict[str, str] = Field({})


class ContenderManifest(Spec):
    """The manifest.yaml of a --contender-dir; see docs/contenders.md."""

    name: Name
    title: str | None = None
    version: Annotated[str, StringConstraints(pattern=r"^[0-9][\w.+]{0,40}$")] | None = None
    distributions: list[str] = Field([])
    models: list[str] = Field([])
    reads: list[Format] = Field([])
    generation: GenerationSupport = GenerationSupport(encoder_decoder=True)
    host_inputs: bool = False
    precisions: dict[Device, list[str]] = Field({"cpu": ["fp32"]})
    env: dict[str, str] = Field({})
    profiler: str | None = None
    paths: dict[Name, ContenderPath] = Field({"stock": ContenderPath()}, min_length=1)
    candidates: dict[Device, list[str]] | None = None


def _plain(node: yaml.Node, name: str, typed: bool = False) -> Any:
    """Converts a YAML node to plain Python values.

    Scalars stay strings, so that version 3.10 does not become 3.1. Only those under a path's
    `settings` get YAML's usual types.
    """
    if isinstance(node, yaml.ScalarNode):
        return yaml.SafeLoader("").construct_object(node) if typed else node.value or None
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, name, typed) for item in node.value]
    mapping: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
            line = key.start_mark.line + 1
            raise UsageError(f"{name}, line {line}: a key is given twice, or is no word. Keep one.")
        inner = _plain(value, name, typed or key.value == "settings")
        if key.value == "<<" and isinstance(inner, dict):
            merged |= inner
        elif inner is not None or typed:
            mapping[key.value] = inner
        elif key.value not in ContenderManifest.model_fields | ContenderPath.model_fields:
            mapping[key.value] = {}
    return merged | mapping


def _line(node: yaml.Node, place: tuple[int | str, ...]) -> int:
    line = node.start_mark.line
    for step in place:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        for key, value in (pair for pair in pairs if pair[0].value == step):
            line, node = key.start_mark.line, value
    return int(line) + 1


def _manifest(folder: Path, name: str) -> ContenderManifest:
    document = documents.document(hostpaths.followed(folder / MANIFEST), name, "manifest", depth=8)
    if not isinstance(document, yaml.MappingNode):
        raise UsageError(f"{name} is no manifest. Write one `key: value` a line, as in `name: x`.")
    try:
        return ContenderManifest.model_validate(_plain(document, name))
    except (RecursionError, yaml.YAMLError):
        raise UsageError(f"{name} holds itself, or a YAML tag. Write the values out.") from None
    except ValidationError as error:
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place, said = first["loc"], f"{first['msg'].lower()}. See docs/contenders.md."
        if first["type"] == "extra_forbidden":
            inner = ContenderPath if place[0] == "paths" else GenerationSupport
            keys = (ContenderManifest if len(place) == 1 else inner).model_fields
            said = str(unknown("key", str(place[-1]), keys))
        if first["type"] == "string_pattern_mismatch":
            form = "a number such as 1.2.3" if place == ("version",) else "a-z and 0-9, joined by -"
            said = f"{first['input']!r:.80} cannot be part of an image's name. Write {form}."
        key = ".".join(map(str, place))
        raise UsageError(f"{name}, line {_line(document, place)}: {key}: {said}") from None


def _check(manifest: ContenderManifest, models: list[str]) -> None:
    if not (manifest.models or manifest.reads):
        raise UsageError("it runs no model. Add `models: [resnet50]` or `reads: [onnx]`.")
    if BEST in manifest.paths:
        raise UsageError(f"{BEST} is the winner among the paths. Give that path another name.")
    precisions = [*manifest.precisions.values(), *(p.precisions for p in manifest.paths.values())]
    for kind, lists, known in (
        ("model", [manifest.models], models),
        ("precision", precisions, PRECISIONS),
        ("path", [*(manifest.candidates or {}).values()], manifest.paths),
    ):
        for word in (word for words in lists for word in words if word not in known):
            raise unknown(kind, word, known)


def _flavour(file: Path, name: str) -> Flavour:
    text = documents.text(hostpaths.followed(file), name, "list of requirements")
    wanted = ["numpy"]
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"(^|\s)#.*|--hash=\S+|\\\s*$", "", line).strip()
        if line and (not line[0].isalnum() or "://" in line):
            raise UsageError(
                f"{name}, line {number}: only packages of an index can be locked. Name one a "
                "line; --index-url gives another index."
            )
        wanted += [line] if line else []
    return Flavour(requirements=wanted, download_gb=0.5, disk_gb=1.5)


def _brought(folder: Path, shown: str) -> UserFiles:
    for name in (MANIFEST, "requirements.txt", "adapter.py"):
        if not hostpaths.followed(folder / name).is_file():
            raise UsageError(
                f"--contender-dir: there is no {shown}/{name}. The folder needs manifest.yaml, "
                "requirements.txt and adapter.py; see docs/contenders.md."
            )
    if sum(file.stat().st_size for file in source_files(folder)) > limits.CONTENDER_BYTES:
        raise UsageError(
            f"--contender-dir: {shown} holds over {limits.CONTENDER_BYTES // 10**6} MB, and is "
            "copied for its workers. Move environments and data out of it."
        )
    return UserFiles(shown=shown, path=folder, sha256=folder_digest(folder))


def read(shown: str, models: list[str], taken: list[str]) -> Framework:
    """Reads a contender's folder.

    `models` names the built-in models, and `taken` has the names that other contenders use.
    """
    folder = hostpaths.reach(shown)
    brought, manifest = _brought(folder, shown), _manifest(folder, f"{shown}/{MANIFEST}")
    try:
        _check(manifest, models)
        if manifest.name in taken:
            raise UsageError(f"the name {manifest.name} is taken. Choose another.")
    except UsageError as error:
        raise UsageError(f"{shown}/{MANIFEST}: {error}") from None
    files = {"cpu": "requirements.txt", "cuda": "requirements-cuda.txt"}
    everything = {
        device: [name for name, path in manifest.paths.items() if device in path.devices]
        for device in manifest.precisions
    }
    return Framework(
        **manifest.model_dump(exclude={"title", "paths", "candidates"}),
        title=manifest.title or manifest.name,
        command=["{python}", "-m", "workloads.harness.contender"],
        flavours={
            kind: _flavour(folder / file, f"{shown}/{file}")
            for kind, file in files.items()
            if (folder / file).exists()
        },
        paths={name: PathSpec(**path.model_dump()) for name, path in manifest.paths.items()},
        candidates={
            str(on): names for on, names in (everything | (manifest.candidates or {})).items()
        },
        folder=brought,
    )
