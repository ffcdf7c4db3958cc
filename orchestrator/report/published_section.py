"""Measured figures beside published ones, each labelled as what it is."""

from collections.abc import Iterator

from orchestrator.domain.summary import Summary
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.figures import NONE, number, times


def published_section(summary: Summary) -> Iterator[Block]:
    if (published := summary.published) is None:
        return
    leads = {(ratio.a, ratio.b): times(ratio) for ratio in summary.ratios}
    leads |= {(ratio.b, ratio.a): times(ratio, inverse=True) for ratio in summary.ratios}
    rows = []
    for figure in published.figures:
        speed = f"{number(figure.samples_per_s)} ± {number(figure.stdev)}"
        theirs = [
            speed if figure.samples_per_s else NONE,
            f"{figure.spread:.2%}",
            f"{figure.lead:.3f}x" if figure.lead else NONE,
        ]
        measured = [
            cell
            for cell in summary.cells
            if (cell.precision, cell.status) == (figure.precision, Status.OK)
        ]
        ours = []
        for cell in (cell for cell in measured if cell.framework == figure.framework):
            leaders = (
                leads.get((c.id, cell.id)) for c in measured if c.framework == published.leader
            )
            median, stdev = cell.throughput.median, cell.throughput.stdev
            spread = f"{stdev / median:.2%}" if median and stdev is not None else NONE
            ours.append([number(median), spread, next(filter(None, leaders), NONE)])
        rows += [
            [figure.precision, figure.framework, *each, *theirs] for each in ours or [[NONE] * 3]
        ]
    yield Heading("Measured here, beside the published figures")
    yield (
        f"Published by {published.source}, on an {published.gpu}. They are not Fairlap's. "
        f"The lead is {published.leader}'s throughput over the row's."
    )
    figures = [
        f"{by} {what}"
        for by in ("measured", "published")
        for what in ("samples/s", "spread", "lead")
    ]
    yield Table(["precision", "framework", *figures], rows, ("precision", "framework"))
    yield "Departures from the published set-up:"
    yield Bullets(summary.departures)
