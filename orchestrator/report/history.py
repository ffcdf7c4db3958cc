"""The same cells across results."""

from collections.abc import Iterator

from orchestrator.domain.history import History, HistoryPoint, HistorySeries
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.cases import by_case
from orchestrator.report.figures import NONE, number
from orchestrator.report.text import counted


def subjects(history: History) -> dict[str, list[HistorySeries]]:
    """The tracks of each case and machine, those with the most results first."""

    def subject(track: HistorySeries) -> str:
        timing = ", one pass at a time" * (track.case.scenario == "latency")
        return f"{track.case}{timing} ({track.machine}, {counted(track.threads, 'thread')})"

    found = by_case(history.tracks, subject).items()
    return dict(sorted(found, key=lambda each: -max(len(track.sightings) for track in each[1])))


def _row(contender: str, seen: HistoryPoint) -> list[str]:
    cell, interval = seen.cell, seen.cell.throughput.ci95
    return [
        contender,
        seen.result + " (quick)" * seen.quick,
        " -> ".join(filter(None, (seen.version_before, cell.version))) or NONE,
        cell.path_used or NONE,
        number(cell.throughput.median) if cell.throughput.median else cell.status.value,
        f"{number(interval[0])}-{number(interval[1])}" if interval else NONE,
    ]


def table(tracks: list[HistorySeries]) -> Table:
    words = "contender", "result", "version", "path used"
    rows = [_row(track.contender, seen) for track in tracks for seen in track.sightings]
    return Table([*words, "samples/s", "95% interval"], rows, words)


def blocks(history: History) -> Iterator[Block]:
    for subject, tracks in subjects(history).items():
        yield Heading(subject)
        yield table(tracks)
    yield from history.notes
