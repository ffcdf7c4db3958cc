"""Writes a fixture's inputs and reference outputs, and measures the errors that set tolerances."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness import tensors
from workloads.harness.tensors import Tensors, thinned
from workloads.reference import comparisons, magnitudes, quality, rows, ties, usable_inputs
from workloads.reference.arithmetic import ALSO_EMULATED, EMULATED, EightBit
from workloads.reference.observer import has_denormals
from workloads.reference.references import References
from workloads.reference.subject import Request, Subject

_IN_FP32 = ", but then in fp32, since the model computes something else in float64"


class Maker:
    def __init__(self, request: Request, subject: Subject, out: Path) -> None:
        self._request = request
        self._subject = subject
        self._out = out
        self._trial = trial = usable_inputs.find(request, subject)
        self._rows = trial.rows
        self._references = References(request, subject, trial)

    def _calibrated(self) -> EightBit:
        request = self._request
        batches = self._subject.inputs("calibration", request.int8_batches)
        tensors.write(self._out / "shared/inputs-calibration.safetensors", tensors.stacked(batches))
        arithmetic = EightBit()
        # A quantised file has its own ranges.
        for batch in () if self._subject.computes_in else batches:
            for part in self._rows.parts(range(self._rows.distinct)) if self._rows.exact else [[]]:
                self._subject.forward(rows.select(batch, part), arithmetic)
        arithmetic.calibrating = False
        return arithmetic

    def _write(self, which: str, reference: Tensors, emulated: Tensors) -> None:
        """Writes an input, and all that the check holds a worker's outputs for it against."""
        out, exact = self._out, rows.select(reference, self._rows.exact)
        tensors.write(out / f"shared/inputs-{which}.safetensors", self._trial.inputs[which])
        tensors.write(out / f"reference-{which}.safetensors", reference)
        with np.errstate(invalid="ignore", over="ignore"):
            rounding = {
                name: np.nan_to_num(
                    np.asarray(emulated[name] - values, np.float32), posinf=0, neginf=0
                )
                for name, values in exact.items()
                if emulated[name].shape == values.shape
            }
        tensors.write(out / f"reference-{which}-rounding.safetensors", rounding)
        if tied := self._references.ties.get(which):
            scores = {name: selection.scores for name, selection in tied.indices.items()}
            tensors.write(out / f"reference-{which}-scores.safetensors", scores)

    def _classes(self, references: dict[str, Tensors]) -> dict[str, Any] | None:
        """The reference's top-1 classes, if the model's only output is a score for each class."""
        ((name, scores), *others), request = references["a"].items(), self._request
        is_real = self._trial.outputs["a"][name].dtype.kind == "f"
        if not request.kind.classifies or request.sequence_length or others or not is_real:
            return None
        if scores.ndim != 2 or scores.shape[1] < 2:
            return None
        if any(outputs[name].shape[0] != request.batch for outputs in references.values()):
            return None
        chosen = [*range(request.photo_rows)] or self._rows.exact or [*range(request.batch)]
        top1 = {which: v[name][chosen].argmax(1).tolist() for which, v in references.items()}
        return {"output": name, "count": scores.shape[1], "rows": chosen, "reference": top1}

    def _notes(self) -> Iterator[str]:
        trial = self._trial
        yield from self._subject.notes
        denormals = set(trial.observer.denormals)
        if any(map(has_denormals, trial.inputs["a"].values())):
            denormals.add("inputs")
        if denormals:
            yield (
                f"the model's {' and '.join(sorted(denormals))} hold denormal numbers, which slow "
                "a CPU many times over unless an engine flushes them to zero, so the speeds may "
                "show only which engines do; setting such weights to zero avoids that"
            )
        if trial.has_nan:
            yield "the model itself gives NaN in some places, which are left out of the check"
        if trial.ignores_input:
            yield (
                "the model's outputs are the same for both inputs, so the check cannot tell a "
                "worker that ignores its input; give more varied --inputs"
            )
        yield from self._references.notes()

    def make(self) -> dict[str, Any]:
        subject, trial, requested = self._subject, self._trial, self._request.arithmetic
        emulated = {
            name: EMULATED.get(name) or self._calibrated()
            for name in (requested, *ALSO_EMULATED.get(requested, ()))
            if name != "fp32"
        }
        errors: dict[str, list[float]] = {name: [] for name in ("fp32", *emulated)}
        references, faults = self._references, []
        for which, batch in trial.inputs.items():
            for name, found in errors.items():
                outputs = references.single[which]
                if name != "fp32":
                    outputs = references.forward(which, emulated[name])
                found.append(references.rounding_error(which, outputs))
                if name == requested:
                    self._write(which, references.outputs[which], outputs)
            if faulty := subject.faulty(rows.select(batch, self._rows.exact)):
                faulty = thinned(faulty, self._request.thinning)
                faults.append(magnitudes.error(faulty, references.exact(which)))
        other_outputs = {
            name: np.nan_to_num(v, posinf=0, neginf=0) for name, v in trial.outputs["b"].items()
        }
        signal = {n: v for n, v in references.exact("a").items() if n not in references.pure_noise}
        other_input = magnitudes.error(other_outputs, signal) if signal else 0
        counted = self._rows.exact[:1]
        if self._request.format is None and self._request.rows:
            counted = [0]
        flop = subject.flop(rows.select(trial.inputs["a"], counted))
        sizes = [int(np.isfinite(values).sum()) for values in references.outputs["a"].values()]
        return {
            "rows": [],
            "exact_rows": self._rows.exact,
            # A precision in which the model overflows has no entry.
            "errors": {
                n: max(values) for n, values in errors.items() if math.isfinite(sum(values))
            },
            "fault_error": min(faults, default=other_input),
            "other_input_error": other_input,
            "fewest_values": min(filter(None, sizes), default=1),
            "flop_per_sample": flop / (len(counted) or self._request.batch) or None,
            "counts": subject.counts(trial.inputs["a"]),
            "classes": self._classes(references.outputs),
            "quality": quality.write(self._request, subject, self._out),
            "reference": subject.about + (_IN_FP32 if references.is_in_fp32 else ""),
            "computes_in": subject.computes_in,
            "output_labels": dict(subject.output_labels),
            "branch": subject.branch,
            "ignores_input": trial.ignores_input,
            "tie_margin": ties.margin(requested) if references.ties else None,
            "notes": list(self._notes()),
            **comparisons.facts(trial, references, subject.output_labels),
        }


def make(request: Request, subject: Subject, out: Path) -> dict[str, Any]:
    return Maker(request, subject, out).make()
