"""How a result departs from a vendor's tables for several tasks and frameworks, each point once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.analysis import cuts
from orchestrator.analysis.vendor_rows import Difference, RowMatch
from orchestrator.domain.published import VendorTable
from orchestrator.domain.work import Case, Cut, Status


def _joined(values: Iterable[object], by: str = ", ") -> str:
    return by.join(dict.fromkeys(map(str, values)))


def _tables(matches: Iterable[RowMatch]) -> list[VendorTable]:
    return list({id(match.table): match.table for match in matches if match.table}.values())


def _instances(case: Case) -> str:
    cores = case.cores_per_instance
    return f"{case.instances} x {cores}" if cores else "not pinned"


def _set_up(measured: Sequence[RowMatch], hardware: str) -> Iterator[str]:
    tables = _tables(measured)
    yield f"hardware: {hardware} (published: {_joined(table.hardware for table in tables)})"
    ours = _joined(sorted(f"{match.cell.framework} {match.cell.version}" for match in measured))
    theirs = _joined(sorted(f"{table.framework} {table.version}" for table in tables))
    if ours != theirs:
        yield f"versions: {ours} (published: {theirs})"
    layouts = [
        (_instances(match.cell), f"{match.row.instances} x {match.row.cores_per_instance}")
        for match in measured
        if match.row
    ]
    if differing := [pair for pair in layouts if pair[0] != pair[1]]:
        ours, theirs = map(_joined, zip(*differing, strict=True))
        yield f"instances x cores: {ours} (published: {theirs})"


def _setting(name: str, differences: list[Difference]) -> str:
    ours = _joined((difference.ours for difference in differences), " or ")
    theirs = _joined((one.theirs for one in differences if one.theirs is not None), " or ")
    return f"{name.replace('_', ' ')} {ours}" + (f", not {theirs}" if theirs else "")


def _other_work(matches: Sequence[RowMatch]) -> Iterator[str]:
    by_work: dict[str, dict[str, list[Difference]]] = defaultdict(lambda: defaultdict(list))
    for match in matches:
        for difference in match.differences:
            by_work[f"{match.asked.model} {match.asked.task}"][difference.name].append(difference)
    for work, by_name in by_work.items():
        yield f"{work}*: {'; '.join(_setting(*setting) for setting in by_name.items())}"


def _measured(matches: Iterable[RowMatch]) -> list[RowMatch]:
    return [match for match in matches if match.row and match.cell.status == Status.OK]


def departures(matches: Sequence[RowMatch], hardware: str, by_design: list[str]) -> list[str]:
    """They are of the measured rows alone, so that a filtered run lists only its own."""
    if not (measured := _measured(matches)):
        return []
    of_tables = (line for table in _tables(measured) for line in table.by_design)
    lines = [*_set_up(measured, hardware), *_other_work(measured), *by_design, *of_tables]
    return list(dict.fromkeys(lines))


def lists_cut(matches: Iterable[RowMatch], cut: Cut) -> bool:
    """Whether the departures name every setting that the cut has changed."""
    return any(
        cuts.changed(cut).keys() <= {difference.name for difference in match.differences}
        for match in _measured(matches)
        if (match.asked, match.cell.case) == (cut.asked, cut.case)
    )


def faults(matches: Iterable[RowMatch]) -> list[str]:
    """The known faults of those tables that the result has a row of."""
    return list(dict.fromkeys(fault for table in _tables(matches) for fault in table.faults))
