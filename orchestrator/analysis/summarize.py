"""From a manifest and its raw runs to the summary."""

import itertools
from collections.abc import Iterator
from statistics import median
from typing import Any

from orchestrator.analysis import statistics, stopping
from orchestrator.analysis.cells import summarize_cell
from orchestrator.analysis.departures import departures
from orchestrator.analysis.gate import Candidate, gate
from orchestrator.analysis.statistics import Estimate
from orchestrator.analysis.tally import Speeds, Tally, pairs, tallies
from orchestrator.domain.records import Manifest, Run
from orchestrator.domain.summary import Gain, Ratio, Summary
from orchestrator.domain.work import Case, Cell, Heat, Status


class _Comparer:
    def __init__(self, manifest: Manifest, speeds: dict[str, Speeds]) -> None:
        """`speeds` has the cells that are ok."""
        self._heats = manifest.plan.heats
        self._options = manifest.options
        self._speeds = speeds

    def _measured(self, heat: Heat) -> list[Cell]:
        return [cell for cell in heat.cells if cell.id in self._speeds]

    def _paired(self, a: Cell, b: Cell) -> Estimate | None:
        first, second = pairs(self._speeds[a.id], self._speeds[b.id])
        return statistics.paired_ratio(first, second) if first else None

    def _fields(self, a: Cell, b: Cell, estimate: Estimate) -> dict[str, Any]:
        options, interval = self._options, estimate.interval()
        medians = [median(self._speeds[cell.id].values()) for cell in (a, b)]
        return {
            "a": a.id,
            "b": b.id,
            "ratio": estimate.value,
            "ci95": interval,
            "ratio_of_medians": medians[0] / medians[1],
            "verdict": statistics.verdict(None if options.quick else interval, options.margin),
        }

    def ratios(self) -> Iterator[Ratio]:
        for heat in self._heats:
            for a, b in itertools.combinations(self._measured(heat), 2):
                if estimate := self._paired(a, b):
                    fields = self._fields(a, b, estimate)
                    if fields["verdict"] == "inconclusive" and not self._options.quick:
                        needed = statistics.rounds_needed(estimate, self._options.margin)
                        fields["rounds_needed"] = needed
                    yield Ratio(**fields, rounds=int(estimate.freedom) + 1)

    def gains(self) -> Iterator[Gain]:
        """Each other precision over fp32, and each GPU over the CPU."""
        heats = {heat.case: heat for heat in self._heats}
        for heat in heats.values():
            for across, baseline in (("precision", "fp32"), ("device", "cpu")):
                other = heats.get(heat.case.model_copy(update={across: baseline}), heat)
                for a, b in zip(heat.cells, other.cells, strict=True):
                    if a.id != b.id and a.id in self._speeds and b.id in self._speeds:
                        first, second = (list(self._speeds[cell.id].values()) for cell in (a, b))
                        fields = self._fields(a, b, statistics.unpaired_ratio(first, second))
                        yield Gain.model_validate({"across": across, **fields})

    def against_the_first(self) -> Iterator[Candidate]:
        for heat in self._heats:
            # Under `all`, a framework that the user has not brought is nobody's baseline.
            cells = [c for c in heat.cells if c.contender.named or c.id in self._speeds]
            for cell in cells[1:]:
                first = cells[0]
                both = cell.id in self._speeds and first.id in self._speeds
                estimate = self._paired(cell, first) if both else None
                if estimate and self._options.quick:
                    estimate = Estimate(estimate.centre)
                label = f"{cell.contender.name} over {first.contender.name} on {heat.case}"
                yield Candidate(cell.id, first.id, label, estimate or "one of them has no figure")

    def shortfalls(self) -> Iterator[str]:
        """Where the time limit ended a case before it had what was asked for."""
        until = self._options.until
        for heat in self._heats:
            narrowed = stopping.series([self._speeds[cell.id] for cell in self._measured(heat)])
            done = min(map(len, narrowed), default=0)
            wide = until and not all(stopping.is_settled(values, until) for values in narrowed)
            if done and (wide or done < len(heat.rounds)):
                goal = (
                    f"--until {until * 100:g}%" if until and wide else f"--runs {len(heat.rounds)}"
                )
                yield (
                    f"{heat.case}: the time limit ended it after {done} rounds, short of {goal}. "
                    "--resume with a larger --max-time goes on."
                )


def _resume_notes(manifest: Manifest, by_case: dict[Case, Tally]) -> list[str]:
    if not manifest.resumed:
        return []
    count = sum(len(t.set_aside(cell.id)) for t in by_case.values() for cell in t.heat.cells)
    aside = f" Runs of broken rounds that stay in runs/, uncounted: {count}." if count else ""
    return [f"Resumed at {', '.join(manifest.resumed)}.{aside}"]


def summarize(manifest: Manifest, runs: list[Run]) -> Summary:
    options, by_case = manifest.options, tallies(manifest.plan, runs)
    cells, speeds, resumable = [], {}, not manifest.complete
    for tally in by_case.values():
        for cell in tally.heat.cells:
            cells.append(summarize_cell(cell, manifest, tally))
            if cells[-1].status == Status.OK:
                speeds[cell.id] = tally.speeds(cell.id)
            elif not tally.is_out(cell.id):
                causes = [manifest.setups[cell.id].outside]
                resumable |= any(causes + [run.outside for run in tally.counted(cell.id)])
    comparer, limit = _Comparer(manifest, speeds), options.fail_slower
    timed = not resumable and (options.max_time or options.until)
    return Summary(
        id=manifest.id,
        quick=options.quick,
        complete=manifest.complete,
        runtime=manifest.runtime,
        margin=options.margin,
        host=manifest.host,
        cells=cells,
        ratios=list(comparer.ratios()),
        gains=list(comparer.gains()),
        samples={
            cell: manifest.fixtures[setup.fixture].samples
            for cell, setup in manifest.setups.items()
            if setup.fixture and manifest.fixtures[setup.fixture].samples
        },
        notes=[
            *manifest.notes,
            *(comparer.shortfalls() if timed else ()),
            *_resume_notes(manifest, by_case),
        ],
        published=manifest.published,
        departures=departures(manifest, cells),
        repeats=manifest.repeats,
        differences=manifest.differences,
        gate=None if limit is None else gate(list(comparer.against_the_first()), limit),
        resumable=resumable,
    )
