"""The seeded inputs of BERT's pre-training and of MLPerf's Transformer."""

import numpy as np
import pytest

from tests.unit.samples import CATALOG
from workloads.models.bert_pretraining import NO_LABEL
from workloads.models.spec import Spec

BERT, TRANSFORMER = "bert-large-pretraining", "mlperf-transformer"
CLS, SEP, MASK, END = 101, 102, 103, 1


def drawn(name, count, length, seed=0):
    model = CATALOG.models[name]
    spec = Spec(model.family, model.config, True, count, [], length)
    return spec.module("examples").draw(spec, count, np.random.default_rng(seed))


def test_bert_masks_15_percent_of_the_words_and_at_most_76():
    batch = drawn(BERT, 400, 512)
    lengths, is_used = batch["attention_mask"].sum(1), batch["masked_labels"] != NO_LABEL
    assert is_used.shape[1] == is_used.sum(1).max() == 76
    assert (abs(is_used.sum(1) - 0.15 * lengths) < 1).all()
    for positions, used, length in zip(batch["masked_positions"], is_used, lengths, strict=True):
        assert len(set(positions[used]) & set(range(1, length - 1))) == used.sum()
    shown = np.take_along_axis(batch["input_ids"], batch["masked_positions"], 1)[is_used]
    assert (shown == MASK).mean() == pytest.approx(0.8, abs=0.01)
    assert (shown == batch["masked_labels"][is_used]).mean() == pytest.approx(0.1, abs=0.01)


def test_a_row_of_bert_is_two_segments_and_then_padding():
    batch = drawn(BERT, 20, 64)
    for ids, types in zip(batch["input_ids"], batch["token_type_ids"], strict=True):
        first_end, second_end = np.flatnonzero(ids == SEP)
        assert (ids[0], np.count_nonzero(ids)) == (CLS, second_end + 1)
        assert list(np.flatnonzero(types)) == list(range(first_end + 1, second_end + 1))


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_the_shortest_rows_still_have_a_label(length):
    assert (drawn(BERT, 5, length)["masked_labels"][:, 0] > 0).all()
    assert ((drawn(TRANSFORMER, 5, length)["target_ids"] == END).sum(1) == 1).all()


@pytest.mark.parametrize(
    ("name", "key", "length", "mean"),
    [(BERT, "input_ids", 512, 384), (TRANSFORMER, "target_ids", 28, 24.5)],
)
def test_the_lengths_depend_on_the_seed_but_the_share_of_padding_does_not(name, key, length, mean):
    lengths = np.count_nonzero([drawn(name, 2, length, seed)[key] for seed in range(10)], axis=2)
    assert set(lengths.mean(axis=1)) == {mean}
    assert len(np.unique(lengths)) > 4
