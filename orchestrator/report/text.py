"""Small helpers for what is shown as text."""


def printable(text: str) -> str:
    """Names come from users and workers: no control character reaches a terminal or a table."""
    return "".join(character if character.isprintable() else " " for character in text)


def counted(count: int | None, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
