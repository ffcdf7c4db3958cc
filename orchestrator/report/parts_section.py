"""A merged result's machines, and the ratios between them."""

from collections.abc import Iterator

from orchestrator.domain.host import Host
from orchestrator.domain.summary import Summary
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.figures import times
from orchestrator.report.labels import comparatives
from orchestrator.report.text import counted


def _machine(host: Host, runtime: str) -> str:
    driver = f", NVIDIA driver {host.driver}" if host.driver else ""
    if not host.cores:
        return (", ".join(gpu.name for gpu in host.gpus) or "no job has run yet") + driver
    return f"{host.cpu}, {counted(host.cores, 'core')}{driver}; {runtime} runtime"


def machines(summary: Summary) -> Iterator[Block]:
    if not summary.parts:
        yield f"Result {summary.id}: {_machine(summary.host, summary.runtime)}."
        return
    yield f"Result {summary.id} joins {len(summary.parts)} parts:"
    yield Bullets([f"{part.id}: {_machine(part.host, part.runtime)}" for part in summary.parts])


def between_parts(summary: Summary) -> Iterator[Block]:
    """Compare each framework with itself in the other parts. summary.json has every pair."""
    cells = {cell.id: cell for cell in summary.cells}
    pairs = ((cells[r.a], cells[r.b], r) for r in summary.ratios)
    rows = [
        [
            str(a.case),
            " over ".join(dict.fromkeys((a.contender, b.contender))),
            f"{a.part} over {b.part}",
            times(ratio),
            comparatives([a]).verdict(ratio.verdict),
        ]
        for a, b, ratio in pairs
        if a.framework == b.framework and a.part != b.part
    ]
    if rows:
        yield Heading("Between parts, unpaired")
        words = ("case", "contender", "parts", "verdict")
        yield Table(["case", "contender", "parts", "ratio", "verdict"], rows, words)
