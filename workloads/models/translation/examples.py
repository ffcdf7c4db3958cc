"""Pairs of sentences for training.

MLPerf batches sentences of similar lengths, so at most a quarter of each row is padding.
"""

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.models import sentences
from workloads.models.spec import Spec
from workloads.models.translation.training import PADDING


def _sentences(spec: Spec, count: int, random: np.random.Generator) -> Array:
    longest, end = spec.sequence_length, spec.config["eos_token_id"]
    places = np.arange(longest)
    last = sentences.lengths(count, longest - longest // 4, longest, random) - 1
    words = sentences.tokens((count, longest), end + 1, spec.config["vocab_size"], random)
    return np.select([places < last, places == last], [words, end], PADDING)


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    return {name: _sentences(spec, count, random) for name in ("source_ids", "target_ids")}
