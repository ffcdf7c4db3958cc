"""One case of a report: its table, its answer, and what else a reader should know."""

from collections.abc import Iterator

from orchestrator.analysis.stopping import TIE
from orchestrator.domain.summary import CellSummary, Ratio, Summary
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.cases import CaseGroup
from orchestrator.report.costs import costs_table
from orchestrator.report.figures import NONE, duration, number, percent, times
from orchestrator.report.labels import ACROSS, heading, labelled
from orchestrator.report.text import counted, listed
from orchestrator.report.work_section import library_notes, profiles, work_columns, work_notes

_TIMES = {
    "throughput": {"batch ms": "median"},
    "latency": {"p50 ms": "p50", "p90 ms": "p90", "p99 ms": "p99"},
}


def _answer(group: CaseGroup, summary: Summary) -> str | None:
    labels = labelled(group.cells)
    if not group.ratios or summary.quick or not group.cells[0].checked:
        return None
    if found := group.leads():
        cell, own = found
        leads = [
            f"{times(r, r.b == cell.id)} {labels[r.b if r.a == cell.id else r.a]}" for r in own
        ]
        return f"Fastest: {labels[cell.id]}, at {listed(leads)}."
    if group.all_equivalent:
        return f"All are equivalent, within {summary.margin * 100:g}%."
    if tied := group.tie(summary.margin):
        names = listed([labels[cell.id] for cell in tied])
        return f"Tied for fastest, within {percent(max(TIE, summary.margin))}: {names}."
    return "No contender is shown to be the fastest; more --runs, or --until, narrow the intervals."


def _speed_columns(cells: list[CellSummary]) -> dict[str, list[str]]:
    def deviation(cell: CellSummary) -> float | None:
        stdev, median = cell.throughput.stdev, cell.throughput.median
        return stdev and median and stdev * (cell.units_per_s or 0) / median

    training = cells[0].task == "training"
    columns = {
        f"{cells[0].unit}/s": [number(cell.units_per_s) for cell in cells],
        "dev.": [number(deviation(cell)) for cell in cells],
    }
    if cells[0].unit == "tokens":
        columns["samples/s"] = [number(cell.throughput.median) for cell in cells]
    for header, name in _TIMES[cells[0].scenario if cells[0].checked else "throughput"].items():
        shown = header.replace("batch", "step") if training else header
        columns[shown] = [number(getattr(cell.batch_ms, name)) for cell in cells]
    if any(cell.device_batch_ms for cell in cells):
        columns["GPU event ms"] = [number(cell.device_batch_ms) for cell in cells]
    if training:
        columns["projected epoch"] = [duration(cell.projected_epoch_s) for cell in cells]
    return columns


def _status(cell: CellSummary) -> str:
    return "unchecked" if cell.status == Status.OK and not cell.checked else cell.status.value


def _table(group: CaseGroup, summary: Summary) -> Table:
    cells, gains, labels = group.cells, group.gains, labelled(group.cells)
    # Over the slowest, so that a pair reads here as it does in every sentence.
    against = {slowest.id: "1.00x" for slowest in group.ranking[-1:]}
    for cell in group.ranking[:-1]:
        if ratio := group.over(cell, group.ranking[-1]):
            against[cell.id] = f"{ratio.ratio:.2f}x"
    columns = {
        "contender": [labels[cell.id] for cell in cells],
        "version": [cell.version or NONE for cell in cells],
        "status": [_status(cell) for cell in cells],
        **_speed_columns(cells),
        "ratio": [against.get(cell.id, NONE) for cell in cells],
    }
    for across, header in ACROSS.items():
        if shown := {gain.a: times(gain) for gain in gains if gain.across == across}:
            columns[header] = [shown.get(cell.id, NONE) for cell in cells]
    columns |= work_columns(cells) | {
        "path used": [cell.path_used or NONE for cell in cells],
        "set-up s": [NONE if c.setup_s is None else f"{c.setup_s:.1f}" for c in cells],
        "output error": [
            NONE if c.output_error is None else f"{c.output_error:.1e}" for c in cells
        ],
    }
    if cells[0].task == "training":
        errors = (cell.update_error for cell in cells)
        columns["update error"] = [NONE if each is None else f"{each:.1e}" for each in errors]
    if {cell.runtime for cell in cells} - {None, summary.runtime}:
        columns["runtime"] = [cell.runtime or NONE for cell in cells]
    return Table.of(columns, ("contender", "version", "status", "path used", "runtime"))


def _pair(ratio: Ratio, labels: dict[str, str]) -> str:
    """With the one that measured faster first, since ratios above 1 are easier to read."""
    inverse = ratio.ratio < 1
    first, second = (ratio.b, ratio.a) if inverse else (ratio.a, ratio.b)
    verdict: str = "faster" if ratio.verdict == "slower" else ratio.verdict
    if ratio.rounds_needed:
        verdict += f"; about {ratio.rounds_needed:,} rounds in all would settle it"
    return f"{labels[first]} over {labels[second]}: {times(ratio, inverse)}, {verdict}"


def _top1(cells: list[CellSummary]) -> Iterator[str]:
    given = [cell for cell in cells if cell.top1]
    if len(given) > 1:
        rows = list(zip(*(cell.top1 or [] for cell in given), strict=True))
        agreed = sum(len(set(row)) == 1 for row in rows)
        yield f"All give the same top-1 class for {agreed} of the first {len(rows)} images."


def case_section(group: CaseGroup, summary: Summary) -> Iterator[Block]:
    cells, ratios = group.cells, group.ratios
    case, labels = cells[0].case, labelled(cells)
    yield Heading(heading(cells[0], summary))
    yield _table(group, summary)
    if answer := _answer(group, summary):
        yield answer
    has_verdicts = cells[0].checked and not summary.quick
    items = [_pair(ratio, labels) for ratio in ratios if has_verdicts and ratio.ci95]
    if ran := next((cell for cell in cells if cell.status == Status.OK and cell.checked), None):
        runs, threads = (
            counted(ran.runs, "run"),
            counted(ran.threads, "worker" if case.task == "loader" else "thread"),
        )
        threads += " an instance" * (ran.instances > 1)
        items.append(
            f"{runs}, {ran.schedule} schedule, {threads}; error allowed: {ran.tolerance:.1e}"
        )
        if epoch := ran.epoch:
            source = f" ({epoch.of})" if epoch.of else ""
            items.append(
                f"An epoch is projected from the step time, for {epoch.samples:,} samples{source}"
            )
    if case.precision == "fp32" and any(cell.tf32 for cell in cells):
        items.append("fp32 on a GPU allows TF32, for every contender")
    lacks_p99 = any(c.batch_ms.median and c.checked and not c.batch_ms.p99 for c in cells)
    if case.scenario == "latency" and lacks_p99:
        items.append("p90 needs 20 passes in every run, and p99 200; --run-seconds gives more")
    items += [*work_notes(cells), *library_notes(cells, labels), *_top1(cells)]
    items += [f"{labels[c.id]} ({c.status}): {c.reason}" for c in cells if c.reason]
    for warning in dict.fromkeys(warning for cell in cells for warning in cell.warnings):
        names = ", ".join(labels[cell.id] for cell in cells if warning in cell.warnings)
        items.append(f"Warning for {names}: {warning}")
    yield Bullets(items)
    yield from costs_table(cells, labels)
    yield from profiles(cells, labels)
