"""How a model was quantised, which a converter writes down for the result."""

import os
from pathlib import Path

from workloads.harness.channel import folder

OF_THE_FILE = "the file's own, unchanged"
_FILE = "recipe.txt"


def note(out: Path, words: str) -> None:
    (out / _FILE).write_text(words, encoding="utf-8")


def noted() -> str | None:
    """What this worker's converter wrote down, if anything."""
    if "WORKER_CONVERTED" not in os.environ:
        return None
    file = folder("converted") / _FILE
    return file.read_text(encoding="utf-8") if file.exists() else None
