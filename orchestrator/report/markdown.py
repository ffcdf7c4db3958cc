"""summary.md, which is fit to paste into a pull request: the answer first, the rest folded."""

import re
from collections.abc import Iterable, Iterator

from tabulate import tabulate

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.history import History
from orchestrator.domain.summary import Gate, Summary
from orchestrator.report import answer, comparison, document, history
from orchestrator.report.blocks import Block, Bullets, Heading, Legend, Table
from orchestrator.report.choices_section import choices_section
from orchestrator.report.gate_section import gate_lines
from orchestrator.report.overview_section import overview_section
from orchestrator.report.suite_section import suite_section
from orchestrator.report.text import counted, printable

# GitHub allows 65,536 characters in a comment.
_MOST_CHARACTERS = 60_000
_MOST_OPEN_LINES = 4
_CUT = "The rest would not fit a comment. report.html has it all."


def escaped(text: str) -> str:
    # An underscore inside a word, as in wrong_output, marks nothing up.
    text = re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)|^ *[#+=-](?=.)", r"\\\g<0>", printable(text))
    # A zero-width space keeps a name from mentioning a person or an issue.
    return re.sub(r"(?<!\w)@(?=\w)|#(?=\d)", r"\g<0>&#8203;", text)


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {escaped(text)}"
        case Table(headers, rows):
            cells, names = [list(map(escaped, row)) for row in rows], list(map(escaped, headers))
            return tabulate(cells, names, "pipe", colalign=block.alignment, disable_numparse=True)
        case Bullets(items):
            return "\n".join(f"- {escaped(item)}" for item in items)
        case Legend():
            return _block(Bullets(block.lines))
    return escaped(block)


def _fold(title: str, block: Block) -> str:
    return f"<details><summary>{title}</summary>\n\n{_block(block)}\n\n</details>"


def _folded(block: Block) -> str:
    if isinstance(block, Legend) and block.meanings:
        return _fold("What the columns mean", block)
    if not isinstance(block, Bullets) or len(block.items) <= _MOST_OPEN_LINES:
        return _block(block)
    title = f"{len(block.items)} notes"
    if warnings := sum(item.startswith("Warning") for item in block.items):
        title += f", including {counted(warnings, 'warning')}"
    return _fold(title, block)


def _fitting(pieces: Iterable[str]) -> Iterator[str]:
    room = _MOST_CHARACTERS
    for piece in filter(None, pieces):
        if (room := room - len(piece) - 2) < 0:
            yield _CUT
            return
        yield piece


def _rendered(sentence: str, gate: Gate | None, blocks: Iterable[Block]) -> str:
    def pieces() -> Iterator[str]:
        yield "## Fairlap"
        yield f"**{escaped(sentence)}**"
        yield escaped(next(gate_lines(gate))) if gate else ""
        yield from map(_folded, blocks)

    return "\n\n".join(_fitting(pieces())) + "\n"


def render(summary: Summary) -> str:
    blocks: list[Block] = [answer.certainty(summary) or "", *overview_section(summary)]
    blocks += suite_section(summary, in_full=True)
    choices = list(choices_section(summary))
    measurement: list[Block] = [Heading("The measurement"), *document.body(summary)]
    # A suite has advice for each of many models, which must not push its cases out of a comment.
    blocks += [*measurement, *choices] if summary.suite_parts else [*choices, *measurement]
    return _rendered(answer.of_result(summary), summary.gate, blocks)


def render_comparison(found: Comparison) -> str:
    return _rendered(answer.of_comparison(found), found.gate, comparison.blocks(found))


def render_history(found: History) -> str:
    return _rendered(answer.of_history(found), None, history.blocks(found))
