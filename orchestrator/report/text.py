"""Small helpers for what is shown as text."""


def printable(text: str) -> str:
    """Names come from users and workers: no control character reaches a terminal or a table."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def counted(count: int | None, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))
