"""The names, shapes and labels in a file of arrays. Only the fixture maker reads the rest."""

import math
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection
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
_SAFETENSORS_TYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "float32"}
_SAFETENSORS_TYPES |= {"BOOL": "bool", "U8": "uint8"} | {
    f"I{n}": f"int{n}" for n in (8, 16, 32, 64)
}
# The shape and the type of each array, by its name.
_Headers = dict[str, tuple[list[int], str]]
_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, RuntimeError, zlib.error)


@dataclass(frozen=True)
class Arrays:
    # The shape of each array, in the file's order, without any that gave `labels`.
    shapes: dict[str, list[int]]
    labels: list[str] | None
    # The type of each array, by NumPy's name for it.
    dtypes: dict[str, str]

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


def _npy_header(name: str, file: IO[bytes], size: int) -> tuple[list[int], str]:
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
    return list(shape), dtype.name


def _label_name(names: Collection[str]) -> str | None:
    return next((name for name in _LABEL_NAMES if name in names), None)


def _read_npz(path: Path) -> tuple[_Headers, NDArray[Any] | None]:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                headers[name] = _npy_header(name, file, member.file_size)
    if label_name := _label_name(headers):
        with np.load(path, allow_pickle=False) as arrays:
            return headers, arrays[label_name]
    return headers, None


def _read_safetensors(path: Path) -> tuple[_Headers, NDArray[Any] | None]:
    with safe_open(str(path), framework="numpy") as file:
        names = file.keys()
        types = {name: file.get_slice(name).get_dtype() for name in names}
        label_name, headers = _label_name(names), {}
        for name, dtype in types.items():
            if dtype not in _SAFETENSORS_TYPES or (name == label_name and dtype == "BF16"):
                raise UsageError(f"its array {name} has type {dtype}. Save it as float32 or int64")
            headers[name] = list(file.get_slice(name).get_shape()), _SAFETENSORS_TYPES[dtype]
        return headers, file.get_tensor(label_name) if label_name else None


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
                headers, labels = {_UNNAMED: _npy_header(_UNNAMED, file, size)}, None
        else:
            headers, labels = _read_npz(path) if ending == ".npz" else _read_safetensors(path)
    except (*_DAMAGE, zipfile.BadZipFile, SafetensorError):
        raise UsageError(
            f"it is no {ending} file, or it is cut short or damaged. Save or copy it again"
        ) from None
    shapes = {name: shape for name, (shape, _) in headers.items()}
    inputs = {name: shape for name, shape in shapes.items() if name != _label_name(shapes)}
    lengths = {shape[0] for shape in inputs.values() if shape}
    if not any(math.prod(shape) for shape in inputs.values()):
        raise UsageError("it holds no inputs. Save an array for each of the model's inputs")
    classes = None if labels is None else _labels(labels, lengths)
    dtypes = {name: dtype for name, (_, dtype) in headers.items()}
    return Arrays(inputs if classes else shapes, classes, dtypes)
