"""The loader's part of a report: whether it can keep its model fed."""

from collections.abc import Iterable, Iterator

from orchestrator.domain.summary import Summary
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.figures import times
from orchestrator.report.labels import heading, speed
from orchestrator.report.task_report import TaskReport

# By the verdict on the loader's throughput over the model's.
_KEEPS_IT_FED = {
    "faster": "yes",
    "equivalent": "barely",
    "slower": "no",
    "inconclusive": "cannot tell",
}


def loader_section(summary: Summary) -> Iterator[Block]:
    cells = {cell.id: cell for cell in summary.cells}
    gains = [gain for gain in summary.gains if gain.across == "loader"]
    for model_heading in dict.fromkeys(heading(cells[gain.b], summary) for gain in gains):
        rows = [gain for gain in gains if heading(cells[gain.b], summary) == model_heading]
        columns = {
            "contender": [cells[gain.a].contender for gain in rows],
            "workers": [str(cells[gain.a].workers) for gain in rows],
            "loader images/s": [speed(cells[gain.a]) for gain in rows],
            "model images/s": [speed(cells[gain.b]) for gain in rows],
            "loader over model": [times(gain) for gain in rows],
            "keeps it fed": [_KEEPS_IT_FED[gain.verdict] for gain in rows],
        }
        yield Heading(f"Can the loader keep the model fed? {model_heading}")
        yield Table.of(columns, ("contender", "keeps it fed"))
    if gains:
        yield "Each was measured alone. A model on the CPU would share its cores with the loader."


class LoaderReport(TaskReport):
    thread_name = "worker"

    def sections(self, summary: Summary) -> Iterable[Block]:
        return loader_section(summary)


REPORT = LoaderReport()
