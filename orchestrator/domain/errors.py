"""Errors that reach the user as one message and an exit code."""

import difflib
from collections.abc import Iterable


class FairlapError(Exception):
    """Something on this machine is in the way. The message names the cause and the next step."""

    exit_code = 1


class UsageError(FairlapError):
    """Something that the user typed or supplied is wrong."""

    exit_code = 2


class UnansweredError(FairlapError):
    """With --strict, something that was asked for cannot be measured or decided."""

    exit_code = 3


def unknown(kind: str, word: str, choices: Iterable[str]) -> UsageError:
    """The error for a word that is not among the choices. It suggests the nearest one."""
    word = word[:100]
    options = list(dict.fromkeys(choices))
    nearest = difflib.get_close_matches(word.lower(), options, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UsageError(f"unknown {kind} {word!r}.{hint} Choose from: {', '.join(options)}.")
