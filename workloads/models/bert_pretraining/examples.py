"""Pairs of segments, masked as in BERT's paper. Up to half of each row is padding."""

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.models import sentences
from workloads.models.bert_pretraining import NO_LABEL
from workloads.models.spec import Spec

# These are their numbers in BERT's vocabulary.
_PAD, _CLS, _SEP, _MASK, _FIRST_WORD = 0, 101, 102, 103, 999
_MASKED_SHARE, _MOST_MASKED = 0.15, 76


def _masked_count(length: Array) -> Array:
    return np.asarray(np.clip(np.rint(_MASKED_SHARE * length), 1, _MOST_MASKED), np.int64)


def _segments(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    """Rows of the form [CLS] first segment [SEP] second segment [SEP] padding."""
    longest = spec.sequence_length
    places, lengths = (
        np.arange(longest),
        sentences.lengths(count, -(-longest // 2), longest, random),
    )
    first_end = random.integers(lengths // 4, 3 * lengths // 4 + 1)
    is_real = places < lengths
    ids = sentences.tokens(is_real.shape, _FIRST_WORD, spec.config["vocab_size"], random)
    ids[(places == first_end) | (places == lengths - 1)] = _SEP
    ids[:, 0] = _CLS
    return {
        "input_ids": np.where(is_real, ids, _PAD),
        "token_type_ids": (is_real & (places > first_end)).astype(np.int64),
        "attention_mask": is_real.astype(np.int64),
    }


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    """Every row has as many slots for masked positions as a row without padding needs."""
    segments = _segments(spec, count, random)
    ids, lengths = segments["input_ids"], segments["attention_mask"].sum(axis=1, keepdims=True)
    slots = np.arange(_masked_count(np.array(spec.sequence_length)))
    is_used = slots < _masked_count(lengths)
    # The words come first, in a random order. Only a row without words has a separator masked.
    order = np.argsort(random.random(ids.shape) + (ids < _FIRST_WORD) + (ids == _PAD), axis=1)
    positions = order[:, slots]
    labels = np.take_along_axis(ids, positions, axis=1)
    # Of the chosen tokens, 80% become [MASK], 10% become any word and 10% stay as they are.
    chance = random.random(labels.shape)
    any_words = random.integers(_FIRST_WORD, spec.config["vocab_size"], labels.shape)
    shown = np.select([~is_used, chance < 0.8, chance < 0.9], [labels, _MASK, any_words], labels)
    np.put_along_axis(ids, positions, shown, axis=1)
    return segments | {
        "masked_positions": np.where(is_used, positions, 0),
        "masked_labels": np.where(is_used, labels, NO_LABEL),
        "next_sentence_labels": random.integers(0, 2, count),
    }
