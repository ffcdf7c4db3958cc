"""What a loader is given, the part of each photo that it keeps, and the batch that is checked."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors

LIST = "photos.json"


def files() -> list[str]:
    fixture = folder("fixture")
    return [
        str(fixture / name) for name in json.loads((fixture / LIST).read_text(encoding="utf-8"))
    ]


def box(width: Any, height: Any) -> tuple[Any, Any, Any, Any]:
    """Left, top, right and bottom of the central square, of 7/8 of the shorter side. It takes a
    framework's integers too."""
    shorter = (width + height - abs(width - height)) // 2
    side = (7 * shorter + 7) // 8
    left, top = (width - side) // 2, (height - side) // 2
    return left, top, left + side, top + side


class Loader:
    """An adapter whose pass takes the next batch of a pipeline."""

    def pipeline(self, order: list[list[int]]) -> Iterator[Any]:
        """Gives these batches of photos over and over, as bytes in NHWC."""
        raise NotImplementedError

    def load(self, inputs: Tensors) -> None:
        # Which ends the workers of the one before.
        self._batches: Iterator[Any] = iter(())
        order = inputs["order"].T.tolist()
        self._batches, self._period, self._taken = self.pipeline(order), len(order), 0

    def forward(self) -> None:
        self.latest = next(self._batches)
        self._taken += 1

    def synchronize(self) -> None:
        """A call returns when it has its batch."""

    def outputs(self) -> Tensors:
        """The same pipeline goes on to the last batch of the order."""
        while self._taken % self._period:
            self.forward()
        return {"images": np.asarray(self.latest)}
