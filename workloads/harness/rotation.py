"""A new batch for every timed pass, for a model that looks rows up in large tables.

With one batch, its few rows would stay in the processor's cache, and no pass would wait for memory.
"""

import itertools
from collections.abc import Callable

from workloads.harness import tensors
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors

FILE = "inputs-rotation.safetensors"


def of_fixture(load: Callable[[Tensors], None]) -> Callable[[], None] | None:
    """A function that loads the next batch, or None if the fixture has no batches to rotate."""
    file = folder("fixture") / FILE
    if not file.exists():
        return None
    batches = itertools.cycle(tensors.unstacked(tensors.read(file)))
    return lambda: load(next(batches))
