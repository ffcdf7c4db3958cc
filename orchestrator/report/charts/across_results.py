"""The charts of `compare` and of `report --history`."""

from collections.abc import Iterator

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.history import HistoryPoint, HistorySeries
from orchestrator.report.cases import by_case
from orchestrator.report.charts.specs import Axis, Chart, Curves, Point, Row, Rows, Series
from orchestrator.report.figures import factor, percent

_MOST_ROWS, _MOST_SERIES = 24, 8


def comparison_charts(found: Comparison) -> Iterator[Chart]:
    names = list(dict.fromkeys(match.new.contender for match in found.cells))
    for case, matches in by_case(found.cells, lambda match: match.new.case).items():
        rows = [
            Row(
                m.new.contender,
                factor(m.ratio, m.ci95),
                m.ratio,
                m.ci95,
                [],
                names.index(m.new.contender),
            )
            for m in matches
            if m.ratio
        ]
        caption = "Right of 1, the new result is faster."
        caption += " Lines are 95% intervals." * any(row.interval for row in rows)
        caption += f" The grey band is the margin of {percent(found.margin)}."
        for at in range(0, len(rows), _MOST_ROWS):
            plot = Rows("times as fast", rows[at : at + _MOST_ROWS], found.margin)
            yield Chart("ratios", "New over old", str(case), caption, plot)


def _point(seen: HistoryPoint, x: int) -> Point:
    note = seen.version_before and f"{seen.version_before} → {seen.cell.version}"
    return Point(x, seen.cell.throughput.median or 0, seen.cell.throughput.ci95, note)


def history_charts(subject: str, tracks: list[HistorySeries]) -> Iterator[Chart]:
    """Of one case on one machine."""
    results = sorted({(s.created, s.result) for track in tracks for s in track.sightings})
    places = {result: at for at, result in enumerate(results)}
    series = [
        Series(track.contender, points, at)
        for at, track in enumerate(tracks)
        if (
            points := [
                _point(seen, places[seen.created, seen.result])
                for seen in track.sightings
                if seen.cell.throughput.median
            ]
        )
    ]
    if any(len(each.points) > 1 for each in series):
        one_day = len({created[:10] for created, _ in results}) == 1
        ticks = {float(at): c[11:16] if one_day else c[:10] for (c, _), at in places.items()}
        x = Axis("results, oldest first" + f" ({results[0][0][:10]}, UTC)" * one_day, ticks=ticks)
        caption = "A ring marks a change of version. Upright lines are each result's own 95% "
        caption += "interval, which leaves out the machine's drift."
        for at in range(0, len(series), _MOST_SERIES):
            plot = Curves(x, Axis("samples/s"), series[at : at + _MOST_SERIES])
            yield Chart("history", "Throughput across results", subject, caption, plot)
