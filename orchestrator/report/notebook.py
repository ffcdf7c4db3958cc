"""Results as fragments of HTML, which a notebook shows in its own style."""

from collections.abc import Iterable
from html import escape

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.summary import Summary
from orchestrator.report import answer, brief
from orchestrator.report.blocks import Block, Bullets, Heading, Legend, Table
from orchestrator.report.comparison import blocks as comparison_blocks
from orchestrator.report.text import printable


def _element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(printable(text))}</{tag}>"


def _row(tag: str, texts: list[str], alignment: list[str]) -> str:
    cells = (
        _element(tag, text, f' style="text-align: {side}"')
        for text, side in zip(texts, alignment, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _list(items: list[str]) -> str:
    return f"<ul>{''.join(_element('li', item) for item in items)}</ul>" if items else ""


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return _element("h4", text)
        case Table(headers, rows):
            head = _row("th", headers, block.alignment)
            body = "".join(_row("td", row, block.alignment) for row in rows)
            return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        case Bullets(items):
            return _list(items)
        case Legend():
            return _list(block.lines)
    return _element("p", block)


def _fragment(sentence: str, blocks: Iterable[Block]) -> str:
    pieces = [f"<p>{_element('strong', sentence)}</p>", *filter(None, map(_block, blocks))]
    return "\n".join(["<div>", *pieces, "</div>"])


def result_html(summary: Summary) -> str:
    return _fragment(answer.of_result(summary), brief.details(summary))


def comparison_html(comparison: Comparison) -> str:
    return _fragment(answer.of_comparison(comparison), comparison_blocks(comparison))
