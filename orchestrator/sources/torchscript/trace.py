"""The batch size with which a module was traced, which its graph may take for granted."""

import itertools
import pickletools
import zipfile
import zlib
from pathlib import Path

# The member of the archive that records the shapes of a trace's inputs.
INPUTS_FILE = "traced_inputs.pkl"
_BYTES_READ = 10_000


def traced_batch(file: Path, member: str) -> int | None:
    """The first size of the first input. The pickle's instructions are read, and never run."""
    try:
        with zipfile.ZipFile(file) as archive, archive.open(member) as opened:
            instructions = pickletools.genops(opened.read(_BYTES_READ))
            # A tensor is written as its storage and an offset, and then its sizes in a tuple.
            for name in ("BINPERSID", "MARK"):
                next(step for step in instructions if step[0].name == name)
            sizes = list(itertools.takewhile(lambda step: "INT" in step[0].name, instructions))
    except (zipfile.BadZipFile, zlib.error, ValueError, StopIteration):
        return None
    size = sizes[0][1] if sizes else None
    return size if isinstance(size, int) and size > 0 else None
