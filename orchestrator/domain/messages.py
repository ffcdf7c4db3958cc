"""Fits another program's message into one line of a report."""

_MOST_CHARACTERS = 1500


def one_line(text: str) -> str:
    """Joins the text's lines. Of a very long text it keeps the start and the end.

    Some programs give the cause first and others last, so neither end may be cut.
    """
    line = " ".join(text.split())
    if len(line) <= _MOST_CHARACTERS:
        return line
    half = _MOST_CHARACTERS // 2
    return f"{line[:half]} [...] {line[-half:]}"
