"""Writes the real samples on which quality is measured, and the reference's answers for them."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness import quality, tensors
from workloads.harness.tensors import Array, Tensors
from workloads.reference import judged_outputs, real_inputs
from workloads.reference.arithmetic import EMULATED, MASKED
from workloads.reference.samples import Samples
from workloads.reference.subject import Request, Subject

MOST_SAMPLES = 256
_MOST_INPUT_BYTES = 256_000_000
# The reference is sure if it finds its first class this many times as probable as its second.
_SURE_ODDS = 1.5
# Scores on a smaller scale than logits need only lead by this share of their standard deviation.
_SURE_SHARE_OF_SPREAD = 0.25


def _as_logits(scores: Array, axis: int) -> Array:
    if scores.min() >= 0 and np.allclose(scores.sum(axis), 1, atol=1e-2):
        return np.asarray(np.log(np.maximum(scores, 1e-30)))
    return scores


class Answers:
    """Collects the reference's answers for one output, batch by batch."""

    def __init__(self, kept: quality.Kept, shape: tuple[int, ...]) -> None:
        self.kept = kept
        self.shape = shape
        self._values: list[Array] = []
        self._leads: list[Array] = []
        self._spreads: list[float] = []

    def add(self, output: Array, counted: Array) -> None:
        """`counted` has the output's shape, and is false at padding."""
        kept, axis = self.kept, self.kept.class_axis
        if axis is None:
            counted = counted & (abs(output.astype(float)) < MASKED)
            self._values.append(np.where(kept.thinned(counted), kept.of(output), np.nan))
            return
        self._values.append(
            np.where(kept.thinned(np.asarray(counted.any(axis))), kept.of(output), np.nan)
        )
        logits = _as_logits(output, axis)
        best_two = np.partition(logits, -2, axis).take([-2, -1], axis)
        self._leads.append(kept.thinned(np.diff(best_two, axis=axis)))
        for row in logits.reshape(kept.rows, -1):
            self._spreads.append(float(row.std(where=abs(row) < MASKED)))

    def values(self, count: int) -> Array:
        """A row for each sample, with NaN at padding."""
        return np.concatenate(self._values)[:count]

    def near_ties(self, count: int) -> Array:
        values = self.values(count)
        if not self._leads:
            return np.zeros(values.shape, bool)
        spread = float(np.median(self._spreads[:count]))
        least_lead = min(math.log(_SURE_ODDS), _SURE_SHARE_OF_SPREAD * spread)
        return np.asarray((np.concatenate(self._leads)[:count] <= least_lead) & ~np.isnan(values))


def _counted(subject: Subject, inputs: Tensors, output: Array) -> Array:
    """Which of the output's values mean something: those of padding tokens do not."""
    counted, mask = subject.checked(inputs, output), inputs.get("attention_mask")
    is_by_token = output.ndim == 3 and "decoder_input_ids" not in inputs
    if counted is None and mask is not None and is_by_token and mask.shape == output.shape[:2]:
        counted = mask[..., None] != 0
    return np.broadcast_to(True if counted is None else counted, output.shape)


def _sample_count(subject: Subject, samples: Samples) -> int:
    batch_bytes = sum(values.nbytes for values in subject.inputs("quality", 1)[0].values())
    affordable = max(1, _MOST_INPUT_BYTES * samples.per_batch // batch_bytes)
    return min(len(samples.names), MOST_SAMPLES, affordable)


def _labels(samples: Samples, answers: dict[str, Answers], count: int) -> dict[str, Any] | None:
    """The true classes and the reference's, for the first output that gives a sample one class."""
    for name, collected in answers.items():
        classes, axis = collected.values(count), collected.kept.class_axis
        has_one_class = axis is not None and classes.shape[1] == 1
        if has_one_class and (truth := samples.labels(collected.shape[axis or 0])):
            reference = classes[:, 0].astype(int).tolist()
            return {"output": name, "truth": truth[:count], "reference": reference}
    return None


def _collect(
    subject: Subject, batches: list[Tensors], samples: Samples
) -> tuple[dict[str, str], dict[str, Answers]]:
    """Runs the reference, and returns each judged output's measure and answers."""
    first = subject.forward(batches[0], EMULATED["fp32"])
    widths = (output.shape[-1] for output in first.values() if output.ndim)
    has_labels = len(first) == 1 and any(samples.labels(width) for width in widths)
    judged = judged_outputs.choose(first, subject.output_labels, samples.per_batch, has_labels)
    answers = {name: Answers(how.kept, first[name].shape) for name, how in judged.items()}
    for index, inputs in enumerate(batches):
        outputs = subject.forward(inputs, EMULATED["fp32"]) if index else first
        # An output whose shape depends on the data has no fixed place for each sample.
        answers = {
            name: so_far for name, so_far in answers.items() if outputs[name].shape == so_far.shape
        }
        if not answers:
            break
        for name, collected in answers.items():
            collected.add(outputs[name], _counted(subject, inputs, outputs[name]))
    return {name: how.measure for name, how in judged.items()}, answers


def _write_for_workers(
    shared: Path, batches: list[Tensors], kept: dict[str, quality.Kept], count: int
) -> None:
    tensors.write(shared / quality.INPUTS, tensors.stacked(batches))
    outputs = {name: asdict(how) for name, how in kept.items()}
    instructions = {"batches": len(batches), "samples": count, "outputs": outputs}
    (shared / quality.INSTRUCTIONS).write_text(json.dumps(instructions), encoding="utf-8")


def write(request: Request, subject: Subject, out: Path) -> dict[str, Any] | None:
    """Returns the fields of a QualityReference, or None without real inputs and trained weights."""
    is_trained = request.format is not None or (out / "source/weights").exists()
    if not (request.kind.classifies and is_trained):
        return None
    if (samples := real_inputs.described("quality", request, out / "source")) is None:
        return None
    count = _sample_count(subject, samples)
    batches = subject.inputs("quality", math.ceil(count / samples.per_batch))
    measures, answers = _collect(subject, batches, samples)
    ties = {name: collected.near_ties(count) for name, collected in answers.items()}
    sure = {name: np.where(ties[name], np.nan, answers[name].values(count)) for name in answers}
    sure = {name: values for name, values in sure.items() if not np.isnan(values).all()}
    if sure:
        answers = {name: answers[name] for name in sure}
        _write_for_workers(out / "shared", batches, {n: a.kept for n, a in answers.items()}, count)
        tensors.write(out / "quality-answers.safetensors", sure)
        about = {
            "names": samples.names[:count],
            "near_ties": {name: int(ties[name].sum()) for name in sure},
            "labels": _labels(samples, answers, count),
        }
        (out / "quality-samples.json").write_text(json.dumps(about), encoding="utf-8")
    return {
        "samples": count,
        "held_out": samples.held_out,
        "outputs": {name: measures[name] for name in sure},
    }
