"""What all data loaders share: the list of photos, the crop, and which batch is checked."""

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
    """The left, top, right and bottom of a centred square crop with 7/8 of the shorter side.

    It uses only arithmetic, so the sizes may also be a framework's integer tensors.
    """
    shorter = (width + height - abs(width - height)) // 2
    side = (7 * shorter + 7) // 8
    left, top = (width - side) // 2, (height - side) // 2
    return left, top, left + side, top + side


class Loader:
    """An adapter whose pass takes the next batch of a pipeline."""

    def pipeline(self, order: list[list[int]]) -> Iterator[Any]:
        """Yields these batches of photos endlessly, as uint8 in NHWC layout."""
        raise NotImplementedError

    def load(self, inputs: Tensors) -> None:
        # Dropping the previous pipeline first ends its worker processes.
        self._batches: Iterator[Any] = iter(())
        order = inputs["order"].T.tolist()
        self._batches, self._period, self._taken = self.pipeline(order), len(order), 0

    def forward(self) -> None:
        self.latest = next(self._batches)
        self._taken += 1

    def synchronize(self) -> None:
        """There is nothing to wait for: `forward` returns only when it has its batch."""

    def outputs(self) -> Tensors:
        """Runs the pipeline on to the last batch of the order, which is the one that is checked."""
        while self._taken % self._period:
            self.forward()
        return {"images": np.asarray(self.latest)}
