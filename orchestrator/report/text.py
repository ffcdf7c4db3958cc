"""Text from outside, made safe to show."""


def printable(text: str) -> str:
    """Names come from users and workers: no control character reaches a terminal or a table."""
    return "".join(character if character.isprintable() else " " for character in text)
