"""Whether a loader can keep its model fed."""

from collections.abc import Iterator

from orchestrator.domain.summary import Summary
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.figures import times
from orchestrator.report.labels import heading, speed

_FED = {"faster": "yes", "equivalent": "barely", "slower": "no", "inconclusive": "cannot tell"}


def loader_section(summary: Summary) -> Iterator[Block]:
    cells = {cell.id: cell for cell in summary.cells}
    fed = [(cells[g.a], cells[g.b], g) for g in summary.gains if g.across == "loader"]
    if not fed:
        return
    columns = {
        "contender": [loader.contender for loader, _, _ in fed],
        "model": [heading(model, summary) for _, model, _ in fed],
        "workers": [str(loader.workers) for loader, _, _ in fed],
        "loader images/s": [speed(loader) for loader, _, _ in fed],
        "model images/s": [speed(model) for _, model, _ in fed],
        "loader over model": [times(gain) for _, _, gain in fed],
        "keeps it fed": [_FED[gain.verdict] for _, _, gain in fed],
    }
    yield Heading("Can the loader keep the model fed?")
    yield Table.of(columns, ("contender", "model", "keeps it fed"))
    yield "Each was measured alone. A model on the CPU would share its cores with the loader."
