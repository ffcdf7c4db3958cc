"""Seeded records that are shaped like those of a click log."""

import itertools
import math

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.models.dlrm import table_rows
from workloads.models.spec import Spec

_CLICK_RATE = 0.03
_GOLDEN_SECTION = (5**0.5 - 1) / 2


def _skewed_indices(rows: int, count: int, random: np.random.Generator) -> Array:
    """Indices by Zipf's law: the nth most popular row is read about 1/n as often as the first."""
    ranks = ((rows + 1) ** random.random(count)).astype(np.int64)
    # Popular rows must not be neighbours, or they would share pages of memory. A stride that has
    # no factor in common with the table's size gives each rank a row of its own, and one near the
    # golden section spreads them evenly.
    strides = itertools.count(round(rows * _GOLDEN_SECTION))
    return ranks * next(stride for stride in strides if math.gcd(stride, rows) == 1) % rows


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    # The dense inputs are counts of events: often zero, and sometimes in the hundreds.
    events = np.floor(random.lognormal(1, 2, (count, spec.config["dense_inputs"])))
    records = {
        "dense": np.log1p(events).astype(np.float32),
        "indices": np.stack([_skewed_indices(n, count, random) for n in table_rows(spec)], axis=1),
    }
    if spec.training:
        records["clicks"] = (random.random((count, 1)) < _CLICK_RATE).astype(np.float32)
    return records
