"""Computes the reference outputs of every row of a fixture's two inputs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from workloads.harness.tensors import Tensors, thinned
from workloads.reference import conditioning, magnitudes, rows, ties
from workloads.reference.arithmetic import EMULATED, EXACT, Arithmetic
from workloads.reference.subject import Request, Subject
from workloads.reference.usable_inputs import Trial


class References:
    def __init__(self, request: Request, subject: Subject, trial: Trial) -> None:
        self._request, self._subject, self._trial = request, subject, trial
        self.ties = {
            which: ties.find(partial(subject.forward, batch), request.arithmetic)
            for which, batch in trial.inputs.items()
            if trial.observer.selections
        }
        # A pass in fp32 over the rows that are computed in float64, to show what rounding does.
        self.single = trial.outputs
        exact = {which: self.forward(which, EXACT) for which in "ab"}
        self.pure_noise = set().union(
            *(conditioning.pure_noise(self.single[which], exact[which]) for which in "ab")
        )
        # The outputs of every row, with NaN wherever an output is not checked.
        self.outputs = {which: self._completed(which, exact[which]) for which in "ab"}
        self.is_in_fp32 = False
        if request.format and not subject.computes_in:
            self._fall_back_to_fp32_if_float64_differs()

    def forward(self, which: str, arithmetic: Arithmetic) -> Tensors:
        """The outputs of the rows that are computed in float64."""
        inputs = rows.select(self._trial.inputs[which], self._trial.rows.exact)
        if isinstance(arithmetic, conditioning.Jittered):
            inputs = {name: arithmetic.moved(values) for name, values in inputs.items()}
        return self._thinned_forward(inputs, arithmetic)

    def _thinned_forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        return thinned(self._subject.forward(inputs, arithmetic), self._request.thinning)

    def exact(self, which: str) -> Tensors:
        return rows.select(self.outputs[which], self._trial.rows.exact)

    def rounding_error(self, which: str, outputs: Tensors) -> float:
        exact = {n: values for n, values in self.exact(which).items() if n not in self.pure_noise}
        return magnitudes.rounding_error(outputs, exact)

    def _completed(self, which: str, exact: Tensors) -> Tensors:
        trial, tied = self._trial, self.ties.get(which)
        inputs = trial.inputs[which]
        if trial.rows.exact:
            cheaply = partial(self._thinned_forward, arithmetic=EMULATED["fp32"])
            others = trial.all_outputs.get(which) or trial.rows.in_parts(inputs, cheaply)
            exact = trial.rows.merged(exact, others)
        reference = {}
        for name, output in exact.items():
            values = np.asarray(output, np.float64)
            values = magnitudes.with_infinite_masks(values, self._request.arithmetic)
            if (places := self._subject.checked(inputs, values)) is not None:
                values = np.where(places, values, np.nan)
            if tied and name in tied.undecided and tied.undecided[name].shape == values.shape:
                values = np.where(tied.undecided[name], np.nan, values)
            reference[name] = values
        return reference

    def _fall_back_to_fp32_if_float64_differs(self) -> None:
        gaps = {which: self.rounding_error(which, self.single[which]) for which in "ab"}
        worst = max(gaps, key=gaps.__getitem__)
        if not gaps[worst] > conditioning.WIDE_GAP:
            return
        jittered = {which: self.forward(which, conditioning.Jittered()) for which in "ab"}
        single = {n: v for n, v in self.single[worst].items() if n not in self.pure_noise}
        if conditioning.differs_in_float64(gaps[worst], single, jittered[worst]):
            self.outputs = {which: self._completed(which, self.single[which]) for which in "ab"}
            self.single, self.is_in_fp32 = jittered, True

    def notes(self) -> Iterator[str]:
        """Warnings about what the check cannot see."""
        for name, values in self.outputs["a"].items():
            label = self._subject.output_labels.get(name, name)
            if name in self.pure_noise:
                yield f"{label} is zero but for rounding, so it is only checked to be that small"
            if (tied := self.ties.get("a")) and values.size and tied.decide_most_of(name):
                yield (
                    f"ties between scores decide most of {label}, so the check can say little of "
                    "it; give trained weights and real --inputs, or confirm the path in fp32"
                )
