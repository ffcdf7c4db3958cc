"""Seeded utterances in place of LibriSpeech's, of unequal lengths and padded to the longest."""

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.models import sentences
from workloads.models.spec import Spec

# Read speech has 15 characters a second, which is 250 in the 557 steps of the longest utterance.
_LABELS_PER_STEP = 250 / 557
# In percent of the longest. Their mean is near LibriSpeech's, which is 12.3 s of 16.7 s.
_SHORTEST, _LONGEST = 50, 95


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    """The first utterance of each batch has no padding.

    The padding holds values like any others, so that a contender that counts it is caught.
    """
    steps, is_first = spec.sequence_length, np.arange(count) % spec.batch == 0
    # The others' mean is the same for any seed, since the speed of some paths depends on it.
    percents = sentences.lengths(int((~is_first).sum()), _SHORTEST, _LONGEST, random)
    shares = np.ones(count)
    shares[~is_first] = percents[:, 0] / 100
    drawn: Tensors = {
        "features": random.standard_normal((count, steps, spec.config["features"]), np.float32),
        "lengths": np.maximum(1, steps * shares).astype(np.int64),
    }
    if not spec.training:
        return drawn
    labels = max(1, round(steps * _LABELS_PER_STEP))
    return drawn | {
        "labels": random.integers(0, spec.config["characters"], (count, labels)),
        "label_lengths": np.maximum(1, labels * shares).astype(np.int64),
    }
