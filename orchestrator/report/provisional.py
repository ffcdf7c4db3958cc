"""A case's table after its first round, while the other rounds are still to come."""

from orchestrator.analysis.case_runs import CaseRuns
from orchestrator.analysis.cells import summarize_cell
from orchestrator.domain.records import Manifest
from orchestrator.domain.work import Status
from orchestrator.report import terminal
from orchestrator.report.blocks import Table
from orchestrator.report.figures import NONE
from orchestrator.report.labels import labelled, score, speed, speed_header


def lines(manifest: Manifest, tally: CaseRuns) -> list[str]:
    cells = [summarize_cell(cell, manifest, tally) for cell in tally.heat.cells]
    labels = labelled(cells)
    measured = sorted((cell for cell in cells if cell.status == Status.OK), key=score, reverse=True)
    if not measured:
        return []
    columns = {
        "contender": [labels[cell.id] for cell in measured],
        speed_header(measured[0]): [speed(cell) for cell in measured],
        "configuration": [cell.path_used or NONE for cell in measured],
    }
    blocks: list[Table | str] = [
        "Provisional ranking, after one round. Ctrl-C stops here and keeps what has been measured.",
        Table.of(columns, ("contender", "configuration")),
    ]
    return ["", *terminal.render_blocks(blocks).splitlines(), ""]
