"""Paths as the user knows them. Under Compose the host's files are mounted under another root."""

import json
import os
from pathlib import Path

from orchestrator.domain.errors import UsageError

ROOT_VARIABLE = "FAIRLAP_HOST_ROOT"
CWD_VARIABLE = "FAIRLAP_HOST_CWD"
HOME_VARIABLE = "FAIRLAP_HOST_HOME"
# Set where the engine runs in a virtual machine, whose root is not the user's. It holds a JSON
# object that gives, for each of the user's folders that is shared, its place in the container.
SHARED_VARIABLE = "FAIRLAP_HOST_SHARED"
# Stands for the root of what is not shared. Nothing can be found or created under it.
_NOT_SHARED = Path("/proc/not-shared")
_MOST_LINKS = 40


def _places() -> dict[Path, Path]:
    """Where this process finds each folder of the host's. Empty outside Compose."""
    if shared := os.environ.get(SHARED_VARIABLE):
        places = {Path(name): Path(place) for name, place in json.loads(shared).items()}
        return {Path("/"): _NOT_SHARED} | places
    return {Path("/"): Path(os.environ[ROOT_VARIABLE])} if ROOT_VARIABLE in os.environ else {}


def _moved(path: Path, moves: dict[Path, Path]) -> Path:
    """The path after the nearest of its folders that `moves` names has been moved."""
    for folder in (path, *path.parents) if moves else ():
        if folder in moves:
            return moves[folder] / path.relative_to(folder)
    return path


def _normalised(path: str, beside: str | None = None) -> Path:
    if path.startswith("~/") and (home := os.environ.get(HOME_VARIABLE)):
        path = home + path[1:]
    start = beside or os.environ.get(CWD_VARIABLE) or Path.cwd()
    return Path(os.path.normpath(Path(start, os.path.expanduser(path))))  # noqa: PTH111 (never raises)


def absolute(path: str, beside: str | None = None) -> str:
    """The host's absolute path for what the user typed. Links are not followed.

    Raises UsageError for a path that the engine's virtual machine does not share with us.
    """
    wanted = _normalised(path, beside)
    if _moved(wanted, _places()).is_relative_to(_NOT_SHARED):
        raise UsageError(
            f"{path} is out of reach: the engine runs in a virtual machine, which does not show "
            "that folder to Compose. Use a path inside the checkout, or run `orchestrate` "
            "without Compose."
        )
    return str(wanted)


def reach(path: str | Path) -> Path:
    """Where this process finds a path of the host's."""
    wanted, places = _normalised(str(path)), _places()
    if not places:
        return wanted
    # An absolute link means the host's root, so links are followed by hand.
    on_host, pending, links = Path("/"), list(wanted.parts), 0
    while pending:
        part = pending.pop(0)
        if part.startswith("/"):
            on_host = Path("/")
        elif part == "..":
            on_host = on_host.parent
        elif os.path.islink(here := _moved(on_host / part, places)) and links < _MOST_LINKS:  # noqa: PTH114 (never raises)
            pending[:0] = here.readlink().parts
            links += 1
        else:
            on_host /= part
    return _moved(on_host, places)


def shown(path: Path) -> str:
    """The host's name for a path that `reach` gave."""
    return str(_moved(path, {place: name for name, place in _places().items()}))


def followed(path: Path) -> Path:
    """A file found inside a folder that `reach` gave, which may itself be a link."""
    return reach(shown(path))
