"""The files of an export that hold data: the model, the sample and the tokeniser or processor."""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel

from orchestrator.analysis.check import Tensors
from orchestrator.domain import limits
from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.inputs import processors
from orchestrator.measure import answers, single_pass
from orchestrator.measure.prepared_cell import PreparedCell


class SavedModel(BaseModel):
    """saved.json. `Saved` in workloads/export/saved.py describes most of its fields."""

    format: str
    inputs: list[str]
    outputs: list[str]
    imports: list[str]
    environment: dict[str, str]
    settings: dict[str, Any]
    notes: list[str]
    # The distributions that provide `imports`.
    distributions: list[str]
    # The Requires-Dist lines of every distribution in the environment.
    dependencies: dict[str, list[str]]


def save_model(prepared: PreparedCell, target: Path, log: Path) -> tuple[SavedModel, Tensors]:
    """Has the model saved in `target`. Gives its description, and the input that it takes."""
    arguments = ["-m", "workloads.export", prepared.framework.name]
    out = single_pass.run_program(prepared, arguments, "saved", log)
    # The user's code ran in that process, and a link could lead to any of the host's files.
    if any(path.is_symlink() for path in out.rglob("*")):
        raise answers.malformed("model")
    (out / "model").rename(target)
    inputs = single_pass.tensors(out / "inputs.safetensors")
    try:
        described = answers.content(out / "saved.json", limits.RECORD_BYTES)
        saved = SavedModel.model_validate_json(described)
        return saved, {name: inputs[name] for name in saved.inputs}
    except (ValueError, KeyError):
        raise answers.malformed("description of the model") from None


def write_arrays(file: Path, arrays: Tensors) -> None:
    """Writes an .npz file. `np.savez` would take an array named `file` for its own argument."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def copy_preprocessing(model: Model, target: Path) -> bool:
    """Copies the files of the model's tokeniser or processor, and says whether it has any."""
    files: dict[str, Path] = {}
    for kind in get_args(processors.Kind):
        # It is an error to ask for a kind of data that the model has no processor for.
        with suppress(UsageError):
            processor = processors.find(model, kind)
            files |= processor.files if processor else {}
    for name, path in files.items():
        target.mkdir(exist_ok=True)
        shutil.copyfile(path, target / name)
    return bool(files)
