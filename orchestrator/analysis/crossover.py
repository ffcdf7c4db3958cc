"""Where a GPU overtakes the CPU."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from orchestrator.analysis.measured import Measured
from orchestrator.domain.registry import task_named
from orchestrator.domain.summary import Crossover, Gain, Point

Axis = Literal["batch", "size"]


def _crossover(axis: Axis, points: list[Point]) -> Crossover:
    points.sort(key=lambda point: point.at)
    ahead = itertools.takewhile(lambda point: point.gain.verdict == "faster", reversed(points))
    return Crossover(
        axis=axis,
        points=points,
        ahead_from=min((point.at for point in ahead), default=None),
        behind_until=max((p.at for p in points if p.gain.verdict == "slower"), default=None),
    )


def crossovers(measured: Sequence[Measured], gains: Sequence[Gain]) -> list[Crossover]:
    cells = {cell.cell.id: cell for cell in measured}
    sweeps: dict[tuple[Axis, object], list[Point]] = defaultdict(list)
    for gain in (gain for gain in gains if gain.across == "device"):
        a, b = cells[gain.a], cells[gain.b]
        axis: Axis = "size" if task_named(a.case.task).sweep_axis == "size" else "batch"
        rest = a.who, a.case.but(**{axis: 0}), b.case.precision, a.cell.part, b.cell.part
        sweeps[axis, rest].append(Point(at=getattr(a.case, axis), gain=gain))
    return [_crossover(axis, points) for (axis, _), points in sweeps.items()]
