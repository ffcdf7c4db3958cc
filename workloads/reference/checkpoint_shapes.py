"""Reads a file that torch.save wrote, without PyTorch and without running any of it.

Each tensor becomes an array of its shape that takes no memory.
"""

import pickle
import re
import zipfile
from collections import Counter, OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

_ZIP_START = b"PK\x03\x04"
# Before PyTorch 1.6 a file was a series of pickles, of which the first is this number.
_LEGACY_START = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)
# All else that torch.load(weights_only=True) accepts. None of it is a weight.
_HARMLESS = re.compile(
    r"(builtins|__builtin__)\.(set|complex|bytearray)|_codecs\.encode"
    r"|torch\.(Size|device|bool|(b?float|q?u?int|b?complex|bits)\d\w*|per_(tensor|channel)_\w+)"
    r"|torch(\.cuda)?(\.sparse|\.storage)?\.\w*(Tensor|Storage)"
    r"|torch\.(nn\.parameter\.Parameter|serialization\._get_layout|_utils\._rebuild_\w+)"
)


class PickledCodeError(Exception):
    """The file names a function or a class that only running it could rebuild."""


class _Ignored:
    def __init__(self, *_arguments: Any) -> None:
        pass

    def __setstate__(self, _state: Any) -> None:
        pass


class _ShapeReader(pickle.Unpickler):
    """Imports nothing that the file names, and calls only the stand-ins below."""

    def find_class(self, module: str, name: str) -> Any:
        match full_name := f"{module}.{name}":
            case "collections.OrderedDict":
                return OrderedDict
            case "collections.Counter":
                return Counter
            case "torch._tensor._rebuild_from_type_v2":
                return lambda rebuild, _type, arguments, _state: rebuild(*arguments)
        if re.fullmatch(r"torch\._utils\._rebuild_tensor(_v\d)?", full_name):
            return lambda _storage, _offset, shape, *_: np.broadcast_to(0, shape)
        if re.match(r"torch\._utils\._rebuild_(parameter|device_tensor_from_cpu)", full_name):
            return lambda tensor, *_: tensor
        if _HARMLESS.fullmatch(full_name):
            return _Ignored
        raise PickledCodeError(full_name)

    def persistent_load(self, pid: Any) -> None:
        return None


def is_checkpoint(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_LEGACY_START)).startswith((_ZIP_START, _LEGACY_START))


def read(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(len(_LEGACY_START)) == _LEGACY_START:
            # The format's version and a description of the machine come before the content.
            return [_ShapeReader(file, encoding="utf-8").load() for _ in range(3)][-1]
    with zipfile.ZipFile(path) as archive:
        member = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        return _ShapeReader(archive.open(member)).load()
