"""Paths as the user knows them. Under Compose the host's files are mounted under another root."""

import os
from pathlib import Path

ROOT_VARIABLE = "FAIRLAP_HOST_ROOT"
CWD_VARIABLE = "FAIRLAP_HOST_CWD"
HOME_VARIABLE = "FAIRLAP_HOST_HOME"
_MOST_LINKS = 40


def absolute(path: str, beside: str | None = None) -> str:
    """The host's absolute path for what the user typed. Links are not followed."""
    if path.startswith("~/") and (home := os.environ.get(HOME_VARIABLE)):
        path = home + path[1:]
    start = beside or os.environ.get(CWD_VARIABLE) or Path.cwd()
    return os.path.normpath(Path(start, os.path.expanduser(path)))  # noqa: PTH111 (never raises)


def reach(path: str | Path) -> Path:
    """Where this process finds a path of the host's."""
    wanted = Path(absolute(str(path)))
    if ROOT_VARIABLE not in os.environ:
        return wanted
    # An absolute link means the host's root, so links are followed by hand.
    root = here = Path(os.environ[ROOT_VARIABLE])
    pending, links = list(wanted.parts), 0
    while pending:
        part = pending.pop(0)
        if part == "/" or (part == ".." and here == root):
            here = root
        elif part == "..":
            here = here.parent
        elif os.path.islink(here / part) and links < _MOST_LINKS:  # noqa: PTH114 (never raises)
            pending[:0] = (here / part).readlink().parts
            links += 1
        else:
            here /= part
    return here


def shown(path: Path) -> str:
    """The host's name for a path that `reach` gave."""
    root = os.environ.get(ROOT_VARIABLE)
    return str("/" / path.relative_to(root)) if root and path.is_relative_to(root) else str(path)


def followed(path: Path) -> Path:
    """A file found inside a folder that `reach` gave, which may itself be a link."""
    return reach(shown(path))
