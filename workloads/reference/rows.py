"""Shares a batch's rows out between the float64 reference and the cheaper one in fp32."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.reference import magnitudes
from workloads.reference.arithmetic import EMULATED
from workloads.reference.subject import RefusalError, Request, Subject

# The most work for one input batch, in float64 and in fp32.
_EXACT_FLOP, _CHEAP_FLOP = 70e9, 4e12
_FEWEST_EXACT, _MOST_EXACT, _MOST_IN_ONE_PASS = 2, 128, 1024
# Odd, so that a kernel that mixes up rows a power of two apart does not meet equal ones.
_FEWEST_DISTINCT = 129


def select(values: Tensors, rows: Sequence[int]) -> Tensors:
    """The given rows of each tensor. With none given, the tensors as they are."""
    return {name: tensor[list(rows)] for name, tensor in values.items()} if rows else values


@dataclass(frozen=True)
class Rows:
    batch: int
    # The rows that are computed in float64. Empty if the batch is computed whole.
    exact: list[int]
    # How many rows differ. Any later ones repeat these, so that their reference costs nothing.
    distinct: int

    def with_repeats(self, values: Tensors) -> Tensors:
        if self.distinct == self.batch:
            return values
        return select(values, [row % self.distinct for row in range(self.batch)])

    def parts(self, rows: Sequence[int]) -> Iterator[Sequence[int]]:
        """Splits rows into passes that are no larger than the one in float64."""
        step = len(self.exact)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def in_parts(self, inputs: Tensors, cheaply: Callable[[Tensors], Tensors]) -> Tensors:
        """The outputs of the distinct rows, with zeros in those that are computed in float64."""
        whole: Tensors = {}
        for rows in self.parts(sorted(set(range(self.distinct)) - set(self.exact))):
            for name, values in cheaply(select(inputs, rows)).items():
                if name not in whole:
                    whole[name] = np.zeros((self.distinct, *values.shape[1:]))
                whole[name][list(rows)] = values
        return whole

    def merged(self, exact: Tensors, others: Tensors) -> Tensors:
        """The outputs of every row: those in float64 where there are any, and else the others."""
        whole = {name: np.array(values, np.float64) for name, values in others.items()}
        for name, values in exact.items():
            whole[name][self.exact] = values
        return self.with_repeats(whole)


def _is_separable(subject: Subject, inputs: Tensors, batch: int) -> bool:
    """Whether the rows of the user's model look independent. The whole batch must confirm it."""
    if any(values.shape[:1] != (batch,) for values in inputs.values()):
        return False
    try:
        one, three = (
            subject.forward(select(inputs, r), EMULATED["fp32"]) for r in ([2], [0, 1, 2])
        )
    except RefusalError:
        return False
    by_row = all(values.shape[:1] == (3,) for values in three.values())
    return by_row and magnitudes.error(one, select(three, [2])) < 1e-4


def plan(request: Request, subject: Subject, inputs: Tensors) -> Rows:
    batch, count = request.batch, len(request.rows)
    whole = Rows(batch, [], batch)
    if not 0 < count < batch or (request.format and not _is_separable(subject, inputs, batch)):
        return whole
    flop = subject.flop(select(inputs, [0]))
    if request.format:
        # The cost of the user's model was not known when the request was written.
        if batch * flop <= _EXACT_FLOP and batch <= _MOST_IN_ONE_PASS:
            return whole
        count = min(batch, _MOST_EXACT, max(_FEWEST_EXACT, int(_EXACT_FLOP / (flop or 1))))
        if count == batch:
            return whole
    distinct = min(batch, max(_FEWEST_DISTINCT, int(_CHEAP_FLOP / (flop or 1)) | 1))
    return Rows(batch, [index * (distinct - 1) // (count - 1) for index in range(count)], distinct)
