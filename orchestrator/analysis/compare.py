"""Compares two results cell by cell.

Their runs are not paired, so the machine's drift between them widens the intervals.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from orchestrator.analysis import statistics
from orchestrator.analysis.case_runs import runs_by_case
from orchestrator.analysis.cells import summarize_cell
from orchestrator.analysis.differences import differences
from orchestrator.analysis.gate import Candidate, gate
from orchestrator.analysis.skipped_files import skipped_file_notes
from orchestrator.analysis.statistics import Estimate
from orchestrator.domain.comparison import Comparison, Match
from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import Manifest
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Status

Pair = tuple[CellSummary, CellSummary]
_NO_FAULT = (None, Status.UNAVAILABLE, Status.UNSUPPORTED)


@dataclass(frozen=True)
class Side:
    manifest: Manifest
    cells: list[CellSummary]
    speeds: dict[str, list[float]]
    # The cells that failed through their own fault. Those that were unavailable, unsupported or
    # broken by an outside cause are not among them.
    faulty: set[str]

    @classmethod
    def of(cls, manifest: Manifest, runs: list[Run]) -> "Side":
        cells, speeds, faulty = [], {}, set()
        for case_runs in runs_by_case(manifest.plan, runs).values():
            for cell in case_runs.heat.cells:
                cells.append(summarize_cell(cell, manifest, case_runs))
                setup = manifest.setups[cell.id]
                reported = [setup.reported.samples_per_s] if setup.reported else []
                speeds[cell.id] = reported or list(case_runs.speeds(cell.id).values())
                if case_runs.is_out(cell.id) or (
                    setup.status not in _NO_FAULT and not setup.outside
                ):
                    faulty.add(cell.id)
        return cls(manifest, cells, speeds, faulty)


# The keys by which old and new cells are matched, tried in order. The flag says whether several
# cells with the same key are paired off in order; without it, a match must be unique. The later
# keys match an upgraded version, or another path, with the cell that it replaces.
_LIKENESSES: tuple[tuple[Callable[[CellSummary], Hashable], bool], ...] = (
    (lambda cell: (cell.framework, cell.version, cell.path), True),
    (lambda cell: cell.contender, True),
    (lambda cell: (cell.framework, cell.path), False),
    (lambda cell: cell.framework, False),
)


def _matched(old: list[CellSummary], new: list[CellSummary]) -> list[Pair]:
    partner: dict[str, CellSummary] = {}
    for likeness, in_order in _LIKENESSES:
        taken = {cell.id for cell in partner.values()}
        groups: dict[Hashable, list[list[CellSummary]]] = defaultdict(lambda: [[], []])
        for side, (cells, done) in enumerate(((old, taken), (new, set(partner)))):
            for cell in (cell for cell in cells if cell.id not in done):
                case = cell.plain
                groups[case, likeness(cell)][side].append(cell)
        for before, now in groups.values():
            if in_order or len(before) == len(now) == 1:
                partner |= {cell.id: was for was, cell in zip(before, now, strict=False)}
    return [(partner[cell.id], cell) for cell in new if cell.id in partner]


def _notes(old: Side, new: Side, drift: float | None) -> Iterator[str]:
    yield (
        "Two results are not paired, so drift between them counts as uncertainty: each may be off "
        + (
            "by as much as its own runs vary, which more runs do not narrow. --drift states the "
            "machine's real drift."
            if drift is None
            else f"by a deviation of {drift * 100:g}%, as --drift says."
        )
        + " Contenders measured in one `orchestrate run` are paired, which is far sharper."
    )
    if old.manifest.host.machine != new.manifest.host.machine:
        yield "The machines differ, so each ratio is of machine and software together."
    for manifest in (old.manifest, new.manifest):
        if manifest.options.quick:
            yield f"Result {manifest.id} is a quick run, and no basis for a verdict."
        if manifest.imported:
            yield (
                f"Result {manifest.id} is imported from {manifest.imported}. It is unchecked and "
                "has no raw passes, so there are no intervals and no verdicts."
            )
        if not manifest.complete:
            yield f"Result {manifest.id} was interrupted; only the runs that had ended count."
        for note in skipped_file_notes(manifest.skipped_files):
            yield f"Result {manifest.id}: {note}"


def _candidates(
    matched: list[Pair], estimates: dict[str, Estimate], only_old: list[CellSummary], new: Side
) -> Iterator[Candidate]:
    for was, cell in matched:
        if was.status == Status.OK:
            estimate = estimates.get(cell.id) or f"it was ok and is now {cell.status}"
            label = f"{cell.contender} on {cell.case}"
            yield Candidate(cell.id, was.id, label, estimate, broken=cell.id in new.faulty)
    for was in only_old:
        if was.status == Status.OK:
            yield Candidate(None, was.id, f"{was.contender} on {was.case}", "NEW has no such cell")


def compare(
    old: Side, new: Side, margin: float, drift: float | None, fail_slower: float | None
) -> Comparison:
    matched = _matched(old.cells, new.cells)
    if not matched:
        raise UsageError(
            f"results {old.manifest.id} and {new.manifest.id} have no framework and case in "
            f"common: the first begins with {old.cells[0].contender} on {old.cells[0].case}, the "
            f"second with {new.cells[0].contender} on {new.cells[0].case}. "
            "`orchestrate run --from RESULT` measures a result's work again."
        )
    quick = old.manifest.options.quick or new.manifest.options.quick
    matches, estimates = [], {}
    for was, cell in matched:
        match = Match(old=was, new=cell)
        if was.status == cell.status == Status.OK:
            estimate = statistics.unpaired_ratio(new.speeds[cell.id], old.speeds[was.id], drift)
            estimates[cell.id] = estimate = Estimate(estimate.centre) if quick else estimate
            interval = estimate.interval()
            verdict = statistics.verdict(interval, margin)
            match = Match(old=was, new=cell, ratio=estimate.value, ci95=interval, verdict=verdict)
        matches.append(match)
    ids = {was.id: cell.id for was, cell in matched}
    only_old, met = [cell for cell in old.cells if cell.id not in ids], set(ids.values())
    candidates = list(_candidates(matched, estimates, only_old, new))
    return Comparison(
        old=old.manifest.id,
        new=new.manifest.id,
        margin=margin,
        drift=drift,
        cells=matches,
        only_old=only_old,
        only_new=[cell for cell in new.cells if cell.id not in met],
        differences=differences(old.manifest, new.manifest, ids.items()),
        notes=list(_notes(old, new, drift)),
        gate=None
        if fail_slower is None
        else gate(candidates, fail_slower, new.manifest.lacking_cells, old.manifest.lacking_cells),
    )
