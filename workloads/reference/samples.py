"""What the orchestrator says of the samples that it drew from the user's data."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from workloads.harness.tensors import Tensors

# Both files are in the folder `source`. The orchestrator writes the first and reads the second.
SAMPLES, NOTES = "samples.json", "notes.json"


@dataclass(frozen=True)
class Drawn:
    """The contents of samples.json. A sample's number is its place in `names`."""

    # The data's path, as the user knows it.
    name: str
    names: list[str]
    # Ways to read the labels, best first: each sample's class as `numbers`, and the `fewest` and
    # the `most` classes that a model may have for them to hold.
    numberings: list[dict[str, Any]]
    # For each of a, b, calibration and quality, the numbers of its distinct samples.
    orders: dict[str, list[int]]
    # What the reader of this kind of data needs, such as the sentences.
    content: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, source: Path) -> "Drawn":
        return cls(**json.loads((source / SAMPLES).read_text(encoding="utf-8")))


@dataclass(frozen=True)
class Samples:
    """The distinct samples of one input, in the order of its rows."""

    names: list[str]
    # The samples in one batch. It is 1 where a sample is all that the model takes in one pass.
    per_batch: int
    # Whether no sample is used both for calibration and for quality.
    held_out: bool
    numberings: list[dict[str, Any]]

    def labels(self, classes: int) -> list[int] | None:
        """Each sample's true class, or None without labels that suit that many classes."""
        for reading in self.numberings:
            if reading["fewest"] <= classes <= (reading["most"] or classes):
                return list(reading["numbers"])
        return None


class Reader(Protocol):
    """Turns one kind of data into a model's inputs."""

    # Warnings for the user. The list may grow as samples are read.
    notes: list[str]
    # The samples in one batch. It is 0 where the data as a whole is one batch.
    per_batch: int

    def batch(self, numbers: list[int]) -> Tensors:
        """The inputs that these samples provide, which need not be all of the model's."""


def first_few(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def described_inputs(like: Tensors) -> str:
    return first_few([f"{name} {list(values.shape)}" for name, values in like.items()], 8)
