"""From a manifest and its raw runs to the summary."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from statistics import median, stdev
from typing import Any

from orchestrator.analysis import statistics
from orchestrator.analysis.departures import departures
from orchestrator.domain.records import Manifest, Run
from orchestrator.domain.summary import BatchTime, CellSummary, Gain, Ratio, Summary, Throughput
from orchestrator.domain.work import Cell, Status

# A cell's throughput, by round.
Speeds = dict[int, float]


def pass_times(run: Run) -> list[float]:
    return [seconds / turn.depth for turn in run.turns for seconds in turn.seconds]


def pass_time(run: Run) -> float:
    """A run's one figure. The median is deaf to the passes that a neighbour disturbed."""
    return median(pass_times(run))


def _tail_ms(runs: list[Run], percent: int) -> float | None:
    # A timing of several queued passes hides the slow ones among them.
    if any(turn.depth > 1 for run in runs for turn in run.turns):
        return None
    tails = [statistics.percentile(pass_times(run), percent) for run in runs]
    return None if None in tails else 1000 * median(tail for tail in tails if tail is not None)


def _figures(cell: Cell, runs: list[Run]) -> dict[str, Any]:
    times = [pass_time(run) for run in runs]
    speeds = [cell.case.batch / time for time in times]
    return {
        "throughput": Throughput(
            median=median(speeds),
            stdev=stdev(speeds) if len(speeds) > 1 else None,
            ci95=statistics.geometric_mean(speeds)[1],
        ),
        "batch_ms": BatchTime(
            median=1000 * median(times), p90=_tail_ms(runs, 90), p99=_tail_ms(runs, 99)
        ),
        "setup_s": median(run.setup_s or 0 for run in runs),
        "top1": runs[0].top1,
    }


def _cell(cell: Cell, manifest: Manifest, runs: list[Run]) -> CellSummary:
    setup = manifest.setups[cell.id]
    broken = next((run for run in runs if run.status != Status.OK), None)
    status, reason = (broken.status, broken.reason) if broken else (setup.status, setup.reason)
    if status is None and not runs:
        status, reason = Status.FAILED, "the measurement ended before this cell had run"
    seen = [run.read_back for run in runs if run.read_back]
    environment = manifest.environments.get(setup.environment or "")
    warnings = setup.warnings + [warning for run in runs for warning in run.warnings]
    return CellSummary(
        **cell.case.model_dump(),
        id=cell.id,
        contender=cell.contender.name,
        framework=cell.contender.framework,
        version=seen[0].version.partition("+")[0] if seen else cell.contender.version,
        path=cell.contender.path,
        path_used="/".join(dict.fromkeys(each.path for each in seen)) or None,
        machine=manifest.host.machine,
        runtime=environment.runtime if environment else None,
        schedule=setup.schedule,
        threads=seen[0].threads if seen else None,
        tf32=seen[0].tf32 if seen else None,
        status=status or Status.OK,
        reason=reason,
        runs=sum(run.status == Status.OK for run in runs),
        output_error=max(
            (r.output_error for r in runs if r.output_error is not None), default=None
        ),
        tolerance=setup.tolerance,
        warnings=list(dict.fromkeys(warnings)),
        **({} if status else _figures(cell, runs)),
    )


class _Comparer:
    def __init__(self, manifest: Manifest, speeds: dict[str, Speeds]) -> None:
        self._manifest = manifest
        self._speeds = speeds

    def _fields(self, a: Cell, b: Cell, estimate: statistics.Estimate) -> dict[str, Any]:
        options = self._manifest.options
        ratio, interval = estimate
        medians = [median(self._speeds[cell.id].values()) for cell in (a, b)]
        return {
            "a": a.id,
            "b": b.id,
            "ratio": ratio,
            "ci95": interval,
            "ratio_of_medians": medians[0] / medians[1],
            "verdict": statistics.verdict(None if options.quick else interval, options.margin),
        }

    def ratios(self) -> Iterator[Ratio]:
        for heat in self._manifest.plan.heats:
            measured = [cell for cell in heat.cells if cell.id in self._speeds]
            for a, b in itertools.combinations(measured, 2):
                first, second = self._speeds[a.id], self._speeds[b.id]
                if both := sorted(first.keys() & second.keys()):
                    pairs = [first[r] for r in both], [second[r] for r in both]
                    yield Ratio(**self._fields(a, b, statistics.paired_ratio(*pairs)))

    def gains(self) -> Iterator[Gain]:
        """Each other precision over fp32, and each GPU over the CPU."""
        heats = {heat.case: heat for heat in self._manifest.plan.heats}
        for heat in heats.values():
            for across, baseline in (("precision", "fp32"), ("device", "cpu")):
                other = heats.get(heat.case.model_copy(update={across: baseline}), heat)
                for a, b in zip(heat.cells, other.cells, strict=True):
                    if a != b and a.id in self._speeds and b.id in self._speeds:
                        samples = (list(self._speeds[cell.id].values()) for cell in (a, b))
                        fields = self._fields(a, b, statistics.unpaired_ratio(*samples))
                        yield Gain.model_validate({"across": across, **fields})


def summarize(manifest: Manifest, runs: list[Run]) -> Summary:
    by_cell = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.round):
        by_cell[run.cell].append(run)
    cells = [_cell(cell, manifest, by_cell[cell.id]) for cell in manifest.plan.cells]
    speeds = {
        cell.id: {run.round: cell.batch / pass_time(run) for run in by_cell[cell.id]}
        for cell in cells
        if cell.status == Status.OK
    }
    comparer = _Comparer(manifest, speeds)
    return Summary(
        id=manifest.id,
        quick=manifest.options.quick,
        complete=manifest.complete,
        runtime=manifest.runtime,
        margin=manifest.options.margin,
        host=manifest.host,
        cells=cells,
        ratios=list(comparer.ratios()),
        gains=list(comparer.gains()),
        samples={
            cell: manifest.fixtures[setup.fixture].samples
            for cell, setup in manifest.setups.items()
            if setup.fixture and manifest.fixtures[setup.fixture].samples
        },
        notes=manifest.notes,
        published=manifest.published,
        departures=departures(manifest, cells),
        repeats=manifest.repeats,
        differences=manifest.differences,
    )
