"""What the sources of PyTorch's saved programs have in common.

A file is recognised by the names in its archive. Nothing in it is unpickled outside a worker.
"""

import zipfile
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Cost, Format, Framework, Model, UserFiles
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.inputs import array_files, user_data
from orchestrator.sources.file_source import FileSource
from orchestrator.sources.torch_export import signature
from orchestrator.sources.torchscript import trace
from orchestrator.store import hostpaths, model_folders
from orchestrator.store.files import file_digest

_PICKLE, _ZIP = b"\x80", b"PK"
_WEIGHTS_ALONE = (
    "it was written by torch.save, so it holds weights or a pickled object, but not the model's "
    "code. Write a factory that builds the model and loads them, or save the model with "
    "torch.export.save. A built-in model takes such a file as --weights"
)


def _members(file: Path) -> dict[str, str]:
    """The archive's members, by their names without the folder that PyTorch puts them in."""
    try:
        with zipfile.ZipFile(file) as archive:
            return {name.partition("/")[2] or name: name for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        with file.open("rb") as opened:
            beginning = opened.read(2)
    if beginning.startswith(_PICKLE):
        raise UsageError(_WEIGHTS_ALONE)
    if beginning == _ZIP:
        raise UsageError("it is cut short or damaged. Copy or download it again")
    return {}


def _format(members: dict[str, str]) -> Format:
    if members.keys() & signature.GRAPH_FILES:
        return "torch_export"
    if "constants.pkl" in members:
        return "torchscript"
    if "data.pkl" in members:
        raise UsageError(_WEIGHTS_ALONE)
    if any(name.startswith("data/aotinductor/") for name in members):
        raise UsageError(
            "it holds code that AOTInductor compiled, which no other engine can read. Save the "
            "exported program itself with torch.export.save"
        )
    raise UsageError(
        "it is no model that PyTorch saved. Give a file that torch.export.save or torch.jit.save "
        "wrote"
    )


def _declared(file: Path, members: dict[str, str]) -> dict[str, Any]:
    """The fields of a Model that follow from what the file records of its inputs."""
    for name in members.keys() & signature.GRAPH_FILES:
        return signature.read(file, members[name]).as_fields()
    inputs = members.get(trace.INPUTS_FILE)
    batch = trace.traced_batch(file, inputs) if inputs else None
    return {"batch": batch or 1, "loading": {"traced_batch": batch}}


def _arrays(given: str | None) -> dict[str, dict[str, Any]]:
    """The shape and the type of each array of --inputs, which a scripted module does not record."""
    if not given or user_data.identify(given)[0] != "arrays":
        return {}
    try:
        arrays = array_files.read(hostpaths.reach(given), Path(given).suffix.lower())
    except (UsageError, OSError) as error:
        raise user_data.refusal(given, error) from None
    return {n: {"shape": shape, "dtype": arrays.dtypes[n]} for n, shape in arrays.shapes.items()}


class TorchFile(FileSource):
    """The content decides a file's format, since people give either kind any of the endings."""

    runs_user_code = True

    def read(self, given: str, file: Path, member: str | None) -> Model:
        if member is not None:
            raise UsageError("a saved model has no factory. Give its path alone")
        stored = hostpaths.followed(file)
        members, sha256 = _members(stored), file_digest(stored)
        model = Model(
            name=file.name,
            about=given,
            format=_format(members),
            file=UserFiles(shown=given, path=file, sha256=sha256),
            cost=Cost(parameters=stored.stat().st_size // 4),
            loading={"sha256": sha256},
        )
        declared = _declared(stored, members)
        return model.model_copy(update=declared | {"loading": model.loading | declared["loading"]})

    def find_with(self, given: str, options: Options) -> Model:
        model = self.find(given)
        if model.format == "torchscript" and (arrays := _arrays(options.input_data)):
            return model.model_copy(update={"loading": model.loading | {"arrays": arrays}})
        return model

    def _folder(self, model: Model) -> Path:
        assert model.file
        return model_folders.holding({model.file.path.name: hostpaths.followed(model.file.path)})

    def folder_for_reference(self, model: Model, staging: Path) -> Path:
        return self._folder(model)

    def folder_for_worker(self, model: Model, framework: Framework) -> Path | None:
        return self._folder(model) if self.format in framework.reads else None
