"""A new batch for every timed pass, for a model that looks rows up in large tables.

With one batch, its few rows would stay in the processor's cache, and no pass would wait for memory.
"""

import itertools
import os
from collections.abc import Iterator

from workloads.harness import tensors
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors

FILE = "inputs-rotation.safetensors"


def _endlessly(stack: Tensors) -> Iterator[Tensors]:
    count = len(next(iter(stack.values())))
    for index in itertools.count():
        yield {name: values[index % count] for name, values in stack.items()}


def of_fixture() -> Iterator[Tensors] | None:
    """The fixture's batches in turn and without end, or None if it has none to rotate."""
    if "WORKER_FIXTURE" not in os.environ:
        return None
    file = folder("fixture") / FILE
    return _endlessly(tensors.read(file)) if file.exists() else None
