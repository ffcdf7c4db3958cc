"""Reads and writes safetensors files with NumPy alone.

The safetensors library cannot be used here. Workers run in users' own environments and on the locks
of stored results, and those are only required to have NumPy.
"""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]

_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?", "U8": "u1"}
_DTYPES |= {"I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"}
_DTYPES |= {"U64": "<u8", "U32": "<u4", "U16": "<u2"}
_NAMES = {np.dtype(code): name for name, code in _DTYPES.items() if name != "BF16"}


def read(path: Path, mapped: bool = False) -> Tensors:
    """Every tensor of the file; bf16, which NumPy lacks, is widened to fp32.

    If `mapped`, the values stay in the file until they are used, and take no memory of their own.
    """
    tensors = {}
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        room = path.stat().st_size - 8 - length
        if room < 0:
            raise ValueError(f"{path.name} is cut short")
        header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        whole: Array = np.asarray(np.memmap(file, mode="c") if mapped else [])
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            if not 0 <= begin <= end <= room:
                raise ValueError(f"{path.name} is cut short")
            dtype = np.dtype(_DTYPES[entry["dtype"]])
            start, count = 8 + length + begin, (end - begin) // dtype.itemsize
            if mapped:
                values = whole[start : start + count * dtype.itemsize].view(dtype)
            else:
                file.seek(start)
                values = np.fromfile(file, dtype, count)
            if entry["dtype"] == "BF16":
                values = (values.astype("<u4") << 16).view("<f4")
            tensors[name] = values.reshape(entry["shape"])
    return tensors


def write(path: Path, tensors: Mapping[str, Array]) -> None:
    """Writes the tensors in the order of their names, so that equal tensors give equal bytes."""
    header, offset = {}, 0
    for name, values in sorted(tensors.items()):
        header[name] = {
            "dtype": _NAMES[values.dtype],
            "shape": values.shape,
            "data_offsets": [offset, offset + values.nbytes],
        }
        offset += values.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in header:
            # NumPy's `tofile` is avoided, because its error on a full disk does not name the cause.
            file.write(np.ascontiguousarray(tensors[name]).data)


def stacked(batches: list[Tensors]) -> Tensors:
    """Several batches as one set of tensors, each with one more axis in front."""
    return {name: np.stack([batch[name] for batch in batches]) for name in batches[0]}


def unstacked(stack: Tensors) -> list[Tensors]:
    count = len(next(iter(stack.values())))
    return [{name: values[index, ...] for name, values in stack.items()} for index in range(count)]


def as_output(values: Array) -> Array:
    """A copy of an output to hand back. Integers keep their type, since fp32 would round them."""
    return values.astype(values.dtype if values.dtype.kind in "iub" else np.float32)


def thinned(tensors: Tensors, step: int) -> Tensors:
    """Every `step`th value along the last axis, for outputs too large to check whole."""
    return tensors if step == 1 else {n: values[..., ::step] for n, values in tensors.items()}
