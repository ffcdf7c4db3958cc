"""Reports for a terminal: plain text that survives a pipe and a paste."""

from collections.abc import Iterable, Iterator
from typing import Any

from tabulate import tabulate

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.history import History
from orchestrator.domain.records import Setup
from orchestrator.domain.summary import Summary
from orchestrator.domain.work import Plan
from orchestrator.report import answer, comparison, document, history
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.figures import NONE
from orchestrator.report.text import counted, printable


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"== {printable(text)}"
        case Table(headers, rows):
            cells, names = (
                [list(map(printable, row)) for row in rows],
                list(map(printable, headers)),
            )
            return tabulate(cells, names, colalign=block.alignment, disable_numparse=True)
        case Bullets(items):
            return "\n".join(f"  - {printable(item)}" for item in items)
    return printable(block)


def _joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def render(summary: Summary) -> str:
    return _joined(document.blocks(summary))


def render_comparison(found: Comparison) -> str:
    return _joined(comparison.blocks(found))


def render_history(found: History) -> str:
    return _joined([answer.of_history(found), *history.blocks(found)])


def render_plan(plan: Plan, setups: dict[str, Setup]) -> str:
    def blocks() -> Iterator[Block]:
        count, threads = counted(len(plan.cells), "cell"), counted(plan.threads, "thread")
        yield f"{count}, {threads}, seed {plan.seed}."
        for heat in plan.heats:
            yield Heading(str(heat.case))
            rows = []
            for cell in heat.cells:
                setup = setups[cell.id]
                planned = f"{setup.status}: {setup.reason}" if setup.status else "to be measured"
                rows.append([cell.id, cell.contender.name, planned])
            yield Table(["cell", "contender", "plan"], rows, ("cell", "contender", "plan"))
            first = ", ".join(cell for cell in heat.rounds[0] if not setups[cell].status) or NONE
            yield f"Rounds: {len(heat.rounds)}. The order rotates, and begins as {first}."

    return _joined(blocks())


def render_listing(sections: dict[str, list[dict[str, Any]]]) -> str:
    def shown(value: Any) -> str:
        return (", ".join(value) if isinstance(value, list) else str(value or "")) or NONE

    def blocks() -> Iterator[Block]:
        for title, rows in sections.items():
            yield Heading(title)
            cells = [[shown(value) for value in row.values()] for row in rows]
            yield Table(list(rows[0]), cells, tuple(rows[0])) if rows else "None yet."

    return _joined(blocks())
