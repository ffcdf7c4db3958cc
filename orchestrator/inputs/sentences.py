"""A text file with one sentence on each line, or a label, a tab and a sentence."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError

ENDINGS = (".txt", ".text", ".tsv", "")
_LABEL_HEADINGS = {"label", "labels", "class", "category", "target", "sentiment"}
_MOST_WORDS_IN_A_LABEL = 4


@dataclass(frozen=True)
class Sentence:
    line: int
    text: str
    label: str = ""


def _lines(file: Path) -> dict[int, str]:
    """The lines that are not blank, by their numbers."""
    if file.stat().st_size > limits.SENTENCES_BYTES:
        raise UsageError(
            f"it is larger than {limits.SENTENCES_BYTES // 10**6} MB. Give a sample of its lines"
        )
    try:
        content = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"line {line} is not UTF-8 text. Save the file as UTF-8") from None
    if "\0" in content:
        raise UsageError("it holds NUL bytes, so it is not UTF-8 text. Save the file as UTF-8")
    # Ctrl-Z is how some Windows programs end a file.
    lines = (line.strip() for line in content.removesuffix("\x1a").split("\n"))
    return {number: line for number, line in enumerate(lines, 1) if line}


def _labelled(lines: dict[int, str]) -> list[Sentence]:
    rows = {number: [part.strip() for part in line.split("\t")] for number, line in lines.items()}
    for number, row in rows.items():
        if len(row) != 2:
            columns = "no tab between two texts" if len(row) == 1 else f"{len(row)} columns"
            raise UsageError(
                f"line {number} has {columns}. Write LABEL<TAB>sentence on every line, or "
                "sentences with no tabs"
            )
    first = next(iter(rows))
    heading = [cell.casefold() in _LABEL_HEADINGS for cell in rows[first]]
    if any(heading):
        del rows[first]
    numeric = [all(row[column].isdecimal() for row in rows.values()) for column in (0, 1)]
    if heading == [False, True] or (numeric == [False, True] and not heading[0]):
        rows = {number: row[::-1] for number, row in rows.items()}
    for number, (label, _) in rows.items():
        if len(label.split()) > _MOST_WORDS_IN_A_LABEL:
            raise UsageError(
                f"the text before the tab on line {number} is too long for a label. Write "
                "LABEL<TAB>sentence; for pairs of sentences, give their tokens in an .npz file"
            )
    return [Sentence(number, text, label) for number, (label, text) in rows.items()]


def read(file: Path) -> list[Sentence]:
    """The text of a UsageError completes the sentence "Cannot use FILE: ..."."""
    lines = _lines(file)
    # A tab in a few lines is only white space.
    if 2 * sum("\t" in line for line in lines.values()) > len(lines):
        sentences = _labelled(lines)
    else:
        sentences = [Sentence(number, line) for number, line in lines.items()]
    if not sentences:
        raise UsageError("it holds no sentences. Write one on each line")
    return sentences
