"""What to run a work on: the fastest, the cheapest and the most frugal of its cells."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

from orchestrator.analysis import statistics
from orchestrator.analysis.measured import Measured
from orchestrator.analysis.statistics import Estimate
from orchestrator.domain.summary import Choice

# A choice, less its goal and work.
Found = dict[str, Any]


def _untold(reason: str) -> Found:
    return {"cell": None, "reason": reason}


def _best(
    cells: Sequence[Measured],
    merit: Callable[[Measured], float],
    over: Callable[[Measured, Measured], Estimate | None],
    margin: float,
) -> Found:
    """One is named only if it is shown to be better than each of the others."""
    leader, *others = sorted(cells, key=merit, reverse=True)

    def verdict(other: Measured) -> str:
        estimate = None if leader.quick or other.quick else over(leader, other)
        return statistics.verdict(estimate.interval() if estimate else None, margin)

    rivals = {other.cell.id: said for other in others if (said := verdict(other)) != "faster"}
    reason = None
    if rivals:
        equal = set(rivals.values()) == {"equivalent"}
        reason = "they are equivalent" if equal else "more --runs may tell them apart"
    among = [leader.cell.id, *rivals]
    return {"cell": None if rivals else among[0], "among": among, "reason": reason}


def _speed(each: Measured) -> float:
    return geometric_mean(each.speeds.values())


def _cheapest(cells: Sequence[Measured], margin: float) -> Found:
    prices = {each.cell.id: each.cell.price_per_hour or 0 for each in cells}
    if unpriced := sorted({each.case.device for each in cells if not prices[each.cell.id]}):
        return _untold(f"--price gives none for {' or '.join(unpriced)}")

    def over(a: Measured, b: Measured) -> Estimate | None:
        speed, shift = a.over(b), math.log(prices[b.cell.id] / prices[a.cell.id])
        return speed and replace(speed, centre=speed.centre + shift)

    return _best(cells, lambda each: _speed(each) / prices[each.cell.id], over, margin)


def _most_frugal(cells: Sequence[Measured], margin: float) -> Found:
    """Beside a cell on the CPU, a GPU's counts what its host's processors drew too."""
    host = all(e.joules["cpu"] for e in cells) or any(e.case.device == "cpu" for e in cells)
    per_joule = {}
    for each in cells:
        sources = ["gpu"] * (each.case.device != "cpu") + ["cpu"] * host
        if lacking := [source for source in sources if not each.joules[source]]:
            return _untold(f"the {lacking[0].upper()}'s energy was not measured")
        runs = zip(*(each.joules[source] for source in sources), strict=False)
        per_joule[each.cell.id] = [1 / sum(run) for run in runs]
    return _best(
        cells,
        lambda each: geometric_mean(per_joule[each.cell.id]),
        lambda a, b: a.unpaired(b, per_joule[a.cell.id], per_joule[b.cell.id]),
        margin,
    )


def _within(cells: Sequence[Measured], budget_s: float, margin: float) -> Found:
    budget, times = 1000 * budget_s, {each.cell.id: each.cell.batch_ms for each in cells}
    if any(t.p99 is None and (t.p90 or t.median or 0) <= budget for t in times.values()):
        return _untold("a cell that may meet it has no p99; run again with --latency-budget")
    if able := [each for each in cells if (times[each.cell.id].p99 or math.inf) <= budget]:
        return _best(able, _speed, Measured.over, margin)
    return _untold("no cell's p99 meets it")


def choices(
    measured: Sequence[Measured], margin: float, budget_s: float | None
) -> Iterator[Choice]:
    works: dict[tuple[str, object], list[Measured]] = defaultdict(list)
    mixed = len({each.case.scenario for each in measured if each.case.task != "loader"}) > 1
    for each in measured:
        if each.case.task in ("inference", "training") and each.cell.checked:
            timing = ", one pass at a time" * (mixed and each.case.scenario == "latency")
            works[each.case.work + timing, each.material].append(each)
    for (work, _), cells in works.items():
        found = {}
        if budget_s and cells[0].case.task == "inference":
            found["within_budget"] = _within(cells, budget_s, margin)
        if len(cells) > 1:
            found["fastest"] = _best(cells, _speed, Measured.over, margin)
            found["cheapest"] = _cheapest(cells, margin)
            found["most_frugal"] = _most_frugal(cells, margin)
        for goal, choice in found.items():
            yield Choice.model_validate({"goal": goal, "work": work, **choice})
