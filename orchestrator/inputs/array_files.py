"""The names, shapes and labels in a file of arrays. Only the fixture maker reads the rest."""

import math
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError

ENDINGS = (".npz", ".npy", ".safetensors")
_LABEL_NAMES = ("labels", "label")
# The name that numpy.savez gives to an array without one.
_UNNAMED = "arr_0"
_SAFETENSORS_TYPES = {"F64", "F32", "F16", "BF16", "BOOL", "U8", "I64", "I32", "I16", "I8"}
_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, RuntimeError, zlib.error)


@dataclass(frozen=True)
class Arrays:
    # The shape of each array, in the file's order, without any that gave `labels`.
    shapes: dict[str, list[int]]
    labels: list[str] | None

    @property
    def count(self) -> int:
        """The number of samples, which is the length that most of the arrays have."""
        lengths = Counter(
            shape[0]
            for name, shape in self.shapes.items()
            if shape and shape[0] and name not in _LABEL_NAMES
        )
        if self.labels:
            return len(self.labels)
        return max(lengths, key=lambda length: (lengths[length], length), default=1)


def _check_size(size: int) -> None:
    if size > limits.ARRAYS_BYTES:
        raise UsageError(
            f"its arrays take over {limits.ARRAYS_BYTES // 10**9} GB. Save a sample of their rows"
        )


def _npy_shape(name: str, file: IO[bytes], size: int) -> list[int]:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise UsageError(
            f"its array {name} holds pickled Python objects, which Fairlap never loads. Save "
            "arrays of numbers, with all rows of one length, as in numpy.savez(FILE, **arrays)"
        )
    if dtype.kind not in ("fiubU" if name in _LABEL_NAMES else "fiub"):
        raise UsageError(
            f"its array {name} holds {dtype.name} values, not real numbers. Leave it out; "
            "sentences go in a text file"
        )
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise EOFError
    return list(shape)


def _label_name(shapes: dict[str, list[int]]) -> str | None:
    return next((name for name in _LABEL_NAMES if name in shapes), None)


def _read_npz(path: Path) -> tuple[dict[str, list[int]], NDArray[Any] | None]:
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                shapes[name] = _npy_shape(name, file, member.file_size)
    if label_name := _label_name(shapes):
        with np.load(path, allow_pickle=False) as arrays:
            return shapes, arrays[label_name]
    return shapes, None


def _read_safetensors(path: Path) -> tuple[dict[str, list[int]], NDArray[Any] | None]:
    with safe_open(str(path), framework="numpy") as file:
        names = file.keys()
        types = {name: file.get_slice(name).get_dtype() for name in names}
        shapes = {name: list(file.get_slice(name).get_shape()) for name in names}
        label_name = _label_name(shapes)
        for name, dtype in types.items():
            if dtype not in _SAFETENSORS_TYPES or (name == label_name and dtype == "BF16"):
                raise UsageError(f"its array {name} has type {dtype}. Save it as float32 or int64")
        return shapes, file.get_tensor(label_name) if label_name else None


def _labels(values: NDArray[Any], lengths: set[int]) -> list[str] | None:
    """One class for each sample, or None if the array is something else."""
    if values.ndim == 2 and values.shape[1] > 1 and _is_one_hot(values):
        values = values.argmax(1)
    is_whole = values.dtype.kind != "f" or bool((values % 1 == 0).all())
    if not is_whole or values.shape[1:] not in ((), (1,)) or values.size not in lengths:
        return None
    is_text = values.dtype.kind == "U"
    return [label if is_text else str(int(label)) for label in values.ravel().tolist()]


def _is_one_hot(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "U" and bool(
        np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all()
    )


def read(path: Path, ending: str) -> Arrays:
    """The text of a UsageError completes the sentence "Cannot use FILE: ..."."""
    _check_size(size := path.stat().st_size)
    try:
        if ending == ".npy":
            with path.open("rb") as file:
                shapes, labels = {_UNNAMED: _npy_shape(_UNNAMED, file, size)}, None
        else:
            shapes, labels = _read_npz(path) if ending == ".npz" else _read_safetensors(path)
    except (*_DAMAGE, zipfile.BadZipFile, SafetensorError):
        raise UsageError(
            f"it is no {ending} file, or it is cut short or damaged. Save or copy it again"
        ) from None
    inputs = {name: shape for name, shape in shapes.items() if name != _label_name(shapes)}
    lengths = {shape[0] for shape in inputs.values() if shape}
    if not any(math.prod(shape) for shape in inputs.values()):
        raise UsageError("it holds no inputs. Save an array for each of the model's inputs")
    classes = None if labels is None else _labels(labels, lengths)
    return Arrays(inputs if classes else shapes, classes)
