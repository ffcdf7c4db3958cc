"""Chooses which of a model's outputs are judged for quality, and by which measure."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workloads.harness.quality import Kept
from workloads.harness.tensors import Array, Tensors

TOP1, COSINE, ORDER = "top1_agreement", "cosine_similarity", "order_agreement"
_MOST_OUTPUTS = 8
_MOST_VALUES_A_SAMPLE = 2**14
# What libraries return beside a model's answer.
_INTERNAL = re.compile(r"hidden|token_embed|pooler|attention|past|present|cache")
_EMBEDDING = re.compile(r"embed|hidden|pool|feature|box")
_SCORES = re.compile(r"logit|score|prob|class")


@dataclass(frozen=True)
class Judged:
    measure: str
    kept: Kept


def _looks_like_embeddings(rows: Array) -> bool:
    """Embeddings are normalised, or have a round width such as 384, which few class counts are."""
    width = rows.shape[1]
    is_normalised = np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-3) and rows.min() < 0
    return bool(is_normalised or (width >= 128 and width % 64 == 0))


def _measure(label: str, output: Array, rows: int, has_labels: bool) -> str:
    by_sample = output.reshape(rows, -1)
    if output.dtype.kind != "f":
        return TOP1
    if by_sample.shape[1] == 1:
        return ORDER
    if _EMBEDDING.search(label) or output.shape[_class_axis(output)] == 1:
        return COSINE
    if _SCORES.search(label):
        return TOP1
    is_vector = by_sample.shape[1] in output.shape[1:] or output.ndim == 1
    if is_vector and (has_labels or not _looks_like_embeddings(by_sample)):
        return TOP1
    return COSINE


def _class_axis(output: Array) -> int:
    """A map of classes over an image has them before its height and width."""
    return 1 if output.ndim > 3 else -1


def _step(size: int) -> int:
    """A step that shares no factor with the size, so that it reaches every channel."""
    least = math.ceil(size / _MOST_VALUES_A_SAMPLE)
    return next(step for step in itertools.count(least) if math.gcd(step, size) == 1)


def _judged(label: str, output: Array, rows: int, has_labels: bool) -> Judged:
    measure, size = _measure(label, output, rows, has_labels), output.size // rows
    if measure == TOP1 and output.dtype.kind == "f":
        axis = _class_axis(output)
        return Judged(measure, Kept(rows, axis, _step(size // output.shape[axis])))
    return Judged(measure, Kept(rows, None, _step(size)))


def choose(
    outputs: Tensors, labels: Mapping[str, str], rows: int, has_labels: bool
) -> dict[str, Judged]:
    """`outputs` are those of one pass over `rows` samples, and `labels` their names for people."""
    words = {
        name: labels.get(name, name).lower()
        for name, output in outputs.items()
        if output.size and (rows == 1 or output.shape[:1] == (rows,))
    }
    answers = [name for name in words if not _INTERNAL.search(words[name])] or list(words)[:1]
    # Beside real values, a list of integers is a mask or a ranking, whose near ties are unknown.
    plain = [n for n in answers if outputs[n].dtype.kind == "f" or outputs[n].size == rows]
    return {
        name: _judged(words[name], outputs[name], rows, has_labels)
        for name in (plain or answers)[:_MOST_OUTPUTS]
    }
