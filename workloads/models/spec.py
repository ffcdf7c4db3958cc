"""Which network a fixture is of. A network is a built-in model that is written as code."""

import importlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from workloads.harness.channel import folder

_FILE = "network.json"


@dataclass(frozen=True)
class Spec:
    """All that a family's code needs to build its network and to draw inputs for it."""

    # The family's folder under models/, and the model's `config` in its models.yaml.
    family: str
    config: dict[str, Any]
    training: bool
    batch: int
    # The sides of an image or a volume. It is empty for any other input.
    sides: list[int]
    # It is 0 for an input that is no sequence.
    sequence_length: int

    def module(self, name: str) -> ModuleType:
        """One of the family's files: `examples`, or the name of a framework."""
        return importlib.import_module(f"workloads.models.{self.family}.{name}")

    def write(self, into: Path) -> None:
        (into / _FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def read(cls) -> "Spec":
        """Reads the spec from the worker's fixture."""
        return cls(**json.loads((folder("fixture") / _FILE).read_text(encoding="utf-8")))
