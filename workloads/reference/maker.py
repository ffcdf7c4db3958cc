"""Writes a fixture's inputs and reference outputs, and measures the errors that set tolerances."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness import tensors
from workloads.harness.tensors import Tensors, thinned
from workloads.reference.arithmetic import ALSO_EMULATED, EMULATED, EXACT, Arithmetic, EightBit
from workloads.reference.subject import RefusalError, Request, Subject


def _error(outputs: Tensors, exact: Tensors) -> float:
    if any(outputs[name].shape != values.shape for name, values in exact.items()):
        return 1.0
    norm = np.linalg.norm
    pairs = ((outputs[name][~np.isnan(v)], v[~np.isnan(v)]) for name, v in exact.items())
    return float(np.max([norm(output - v) / (norm(v) or 1) for output, v in pairs]))


def _select_rows(values: Tensors, rows: list[int]) -> Tensors:
    return {name: tensor[rows] for name, tensor in values.items()} if rows else values


class Maker:
    def __init__(self, request: Request, subject: Subject, out: Path) -> None:
        self._request = request
        self._subject = subject
        self._out = out
        self._inputs = {which: subject.inputs(which, 1)[0] for which in "ab"}
        self._rows = request.rows if request.format is None or self._is_separable() else []

    def _is_separable(self) -> bool:
        """Whether some rows of the user's model can be computed without the others."""
        request, inputs, single = self._request, self._inputs["a"], EMULATED["fp32"]
        if request.batch <= len(request.rows):
            return False
        if any(values.shape[:1] != (request.batch,) for values in inputs.values()):
            return False
        try:
            one, three = (
                self._subject.forward(_select_rows(inputs, r), single) for r in ([2], [0, 1, 2])
            )
        except RefusalError:
            return False
        by_row = all(values.shape[:1] == (3,) for values in three.values())
        return by_row and _error(one, _select_rows(three, [2])) < 1e-4

    def _in_parts(self, inputs: Tensors, count: int, arithmetic: Arithmetic) -> list[Tensors]:
        """Runs the first `count` rows in parts, each no larger than the reference's own rows."""
        if not self._rows:
            return [self._subject.forward(inputs, arithmetic)]
        step = len(self._rows)
        parts = (list(range(start, min(count, start + step))) for start in range(0, count, step))
        return [self._subject.forward(_select_rows(inputs, rows), arithmetic) for rows in parts]

    def _calibrated(self) -> EightBit:
        batches = self._subject.inputs("calibration", self._request.int8_batches)
        stacked = {name: np.stack([batch[name] for batch in batches]) for name in batches[0]}
        tensors.write(self._out / "shared/inputs-calibration.safetensors", stacked)
        arithmetic = EightBit()
        for batch in batches:
            self._in_parts(batch, self._request.batch, arithmetic)
        arithmetic.calibrating = False
        return arithmetic

    def _classes(self, exact: dict[str, Tensors], int8: Arithmetic | None) -> dict[str, Any] | None:
        """The reference's top-1 classes, if the model's only output is a score for each class."""
        ((name, scores), *others), request = exact["a"].items(), self._request
        rows = self._rows or list(range(request.batch))
        if not request.kind.classifies or request.sequence_length:
            return None
        if others or scores.ndim != 2 or len(scores) != len(rows) or scores.shape[1] < 2:
            return None
        classes = {"output": name, "count": scores.shape[1]}
        if not request.photo_rows:
            reference = {
                which: outputs[name].argmax(1).tolist() for which, outputs in exact.items()
            }
            return classes | {"rows": rows, "reference": reference}

        def top1(which: str, arithmetic: Arithmetic) -> list[int]:
            parts = self._in_parts(self._inputs[which], request.photo_rows, arithmetic)
            return [int(n) for part in parts for n in part[name].argmax(1)][: request.photo_rows]

        reference = {which: top1(which, EMULATED["fp32"]) for which in "ab"}
        if int8:
            same = [np.equal(top1(which, int8), reference[which]) for which in "ab"]
            classes["simulated_agreement"] = float(np.mean(same))
        return classes | {"rows": list(range(request.photo_rows)), "reference": reference}

    def _exact(self, inputs: Tensors) -> Tensors:
        """The reference's outputs in float64, with NaN wherever an output is not checked."""
        outputs = thinned(self._subject.forward(inputs, EXACT), self._request.thinning)
        if not all(np.isfinite(v).all() for v in outputs.values()) or not any(
            v.any() for v in outputs.values()
        ):
            raise RefusalError("its outputs are all zero or not finite. Check its weights")
        for name, values in outputs.items():
            if (places := self._subject.checked(inputs, values)) is not None:
                outputs[name] = np.where(places, values, np.nan)
        return outputs

    def make(self) -> dict[str, Any]:
        subject, out, requested = self._subject, self._out, self._request.arithmetic
        emulated = {
            "fp32": EMULATED["fp32"],
            requested: EMULATED.get(requested) or self._calibrated(),
        }
        emulated |= {name: EMULATED[name] for name in ALSO_EMULATED.get(requested, ())}
        errors: dict[str, list[float]] = {name: [] for name in emulated}
        exact, faults, step = {}, [], self._request.thinning
        for which, batch in self._inputs.items():
            tensors.write(out / f"shared/inputs-{which}.safetensors", batch)
            inputs = _select_rows(batch, self._rows)
            reference = exact[which] = self._exact(inputs)
            tensors.write(out / f"reference-{which}.safetensors", reference)
            for name, arithmetic in emulated.items():
                errors[name].append(
                    _error(thinned(subject.forward(inputs, arithmetic), step), reference)
                )
            if faulty := subject.faulty(inputs):
                faults.append(_error(thinned(faulty, step), reference))
        other_input = _error({n: np.nan_to_num(v) for n, v in exact["b"].items()}, exact["a"])
        if other_input < 1e-3:
            raise RefusalError(
                "two inputs give the same output, so no check could tell a worker that ignores "
                "its input. Give other weights, or more varied inputs"
            )
        counted = self._rows[:1]
        flop = subject.flop(_select_rows(self._inputs["a"], counted))
        return {
            "rows": self._rows,
            # A precision in which the model overflows has no entry.
            "errors": {
                n: max(values) for n, values in errors.items() if math.isfinite(sum(values))
            },
            "fault_error": min(faults, default=other_input),
            "other_input_error": other_input,
            "fewest_values": min(int(np.isfinite(v).sum()) for v in exact["a"].values()),
            "flop_per_sample": flop / (len(counted) or self._request.batch) or None,
            "classes": self._classes(exact, emulated.get("int8")),
            "reference": subject.about,
        }


def make(request: Request, subject: Subject, out: Path) -> dict[str, Any]:
    return Maker(request, subject, out).make()
