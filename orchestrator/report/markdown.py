"""summary.md."""

import re

from tabulate import tabulate

from orchestrator.domain.summary import Summary
from orchestrator.report import document
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.text import printable


def _escaped(text: str) -> str:
    # An underscore inside a word, as in wrong_output, marks nothing up.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(text))


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_escaped(text)}"
        case Table(headers, rows):
            cells = [[_escaped(cell) for cell in row] for row in rows]
            return tabulate(cells, headers, "pipe", colalign=block.alignment, disable_numparse=True)
        case Bullets(items):
            return "\n".join(f"- {_escaped(item)}" for item in items)
    return _escaped(block)


def render(summary: Summary) -> str:
    return "\n\n".join(["# Fairlap", *filter(None, map(_block, document.blocks(summary)))]) + "\n"
