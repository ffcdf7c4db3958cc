"""Brings in the weights that an engine has only mapped from its files.

OpenVINO and ONNX Runtime read a page of weights when it is first used. A warm-up uses only a small
part of a large table, so timed passes would go on paying for page faults, or even for the disk.
"""

import ctypes
import sys
from pathlib import Path

# Linux has it since 5.14. An earlier one refuses it, and then pages come in as they are used.
_MADV_POPULATE_READ = 22


def read_in_mapped_files(folder: Path) -> None:
    """Reads in every page that this process has mapped from a file in the folder."""
    if sys.platform != "linux":
        return
    advise, root = ctypes.CDLL(None).madvise, folder.resolve()
    for line in Path("/proc/self/maps").read_text("utf-8", "surrogateescape").splitlines():
        addresses, *_, file = line.split(maxsplit=5)
        if Path(file).is_relative_to(root):
            start, end = (int(address, 16) for address in addresses.split("-"))
            advise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_POPULATE_READ)
