"""Reports for a terminal: plain text that survives a pipe and a paste."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from tabulate import tabulate

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.history import History
from orchestrator.domain.records import Setup
from orchestrator.domain.summary import Summary
from orchestrator.domain.work import Plan
from orchestrator.report import answer, brief, comparison, document, history
from orchestrator.report.blocks import COLUMNS, Block, Bullets, Heading, Legend, Table
from orchestrator.report.figures import NONE
from orchestrator.report.plan_section import plan_blocks
from orchestrator.report.text import printable


def _wrapped(text: str, first_indent: str, indent: str, columns: int | None) -> str:
    if columns is None:
        return first_indent + printable(text)
    return textwrap.fill(
        printable(text),
        columns,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _block(block: Block, columns: int | None = None) -> str:
    match block:
        case Heading(text):
            return _wrapped(text, "== ", "   ", columns)
        case Table(headers, rows):
            cells, names = (
                [list(map(printable, row)) for row in rows],
                list(map(printable, headers)),
            )
            return tabulate(cells, names, colalign=block.alignment, disable_numparse=True)
        case Bullets(items):
            return "\n".join(_wrapped(item, "  - ", "    ", columns) for item in items)
        case Legend():
            lines = _block(Bullets(block.lines), columns)
            return f"What the columns mean:\n{lines}" if lines else ""
    return _wrapped(block, "", "", columns)


def _joined(blocks: Iterable[Block], columns: int | None = None) -> str:
    return "\n\n".join(filter(None, (_block(block, columns) for block in blocks)))


def render_blocks(blocks: Iterable[Block]) -> str:
    """Render blocks with their sentences wrapped to fit the screen."""
    return _joined(blocks, COLUMNS)


def render_brief(summary: Summary) -> str:
    return render_blocks(brief.blocks(summary))


def render(summary: Summary) -> str:
    return _joined([*document.blocks(summary), *answer.sentences(summary)])


def render_comparison(found: Comparison) -> str:
    return _joined(comparison.blocks(found))


def render_history(found: History) -> str:
    return _joined([answer.of_history(found), *history.blocks(found)])


def render_plan(plan: Plan, setups: dict[str, Setup]) -> str:
    return _joined(plan_blocks(plan, setups))


def render_listing(sections: dict[str, list[dict[str, Any]]]) -> str:
    def shown(value: Any) -> str:
        return (", ".join(value) if isinstance(value, list) else str(value or "")) or NONE

    def blocks() -> Iterator[Block]:
        for title, rows in sections.items():
            yield Heading(title)
            cells = [[shown(value) for value in row.values()] for row in rows]
            yield Table(list(rows[0]), cells, tuple(rows[0])) if rows else "None yet."

    return _joined(blocks())
