"""Two results side by side."""

from collections.abc import Iterator

from orchestrator.domain.comparison import Comparison, Match
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.cases import by_case
from orchestrator.report.figures import NONE, factor, number
from orchestrator.report.gate_section import gate_section


def _either(was: str | None, now: str | None) -> str:
    return (now or NONE) if was == now else f"{was or NONE} -> {now or NONE}"


def _speed(cell: CellSummary) -> str:
    return number(cell.throughput.median) if cell.status == Status.OK else cell.status.value


def _table(matches: list[Match]) -> Table:
    columns = {
        "contender": [_either(m.old.contender, m.new.contender) for m in matches],
        "version": [_either(m.old.version, m.new.version) for m in matches],
        "path used": [_either(m.old.path_used, m.new.path_used) for m in matches],
        "old samples/s": [_speed(m.old) for m in matches],
        "new samples/s": [_speed(m.new) for m in matches],
        "new over old": [factor(m.ratio, m.ci95) if m.ratio else NONE for m in matches],
        "verdict": [m.verdict or NONE for m in matches],
    }
    return Table.of(columns, ("contender", "version", "path used", "verdict"))


def blocks(comparison: Comparison) -> Iterator[Block]:
    yield f"New result {comparison.new}, against old result {comparison.old}."
    for case, matches in by_case(comparison.cells, lambda match: match.new.case).items():
        yield Heading(str(case))
        yield _table(matches)
        yield Bullets(
            [
                f"Warning for the {side} {cell.contender}: {warning}"
                for match in matches
                for side, cell in (("old", match.old), ("new", match.new))
                for warning in cell.warnings
            ]
        )
    yield "Brackets hold 95% intervals."
    yield from comparison.notes
    for side, cells in (("old", comparison.only_old), ("new", comparison.only_new)):
        if cells:
            yield Heading(f"Only in the {side} result")
            yield Bullets([f"{cell.contender} on {cell.case}" for cell in cells])
    yield Heading("What else differs")
    yield Bullets(comparison.differences) if comparison.differences else "Nothing."
    yield from gate_section(comparison.gate)
