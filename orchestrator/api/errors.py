"""How failures and interruptions reach a caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from orchestrator.domain.errors import FairlapError
from orchestrator.store.files import is_disk_full
from orchestrator.store.full_disk import disk_is_full, full_folder

if TYPE_CHECKING:
    from orchestrator.app.results.loading import Result


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped `run`. The runs that had ended are stored, and `resume` measures the rest."""

    def __init__(self, result: "Result | None" = None) -> None:
        super().__init__(f"The runs that had ended are in {result.path}." if result else "")
        # None if the interruption came before measuring began, or while the reports were written.
        self.result = result


def _explanation(error: OSError) -> str:
    if not is_disk_full(error):
        return f"{error}. Check that path; FAIRLAP_CACHE_DIR and --results-dir move Fairlap's files"
    # Imported here, so that --help does not wait for it.
    from orchestrator.store.cache import Cache

    folder, cache = full_folder(error), Cache().root
    if folder is not None and not folder.is_relative_to(cache):
        return f"{disk_is_full(folder)}. Make room there; --results-dir puts results elsewhere"
    place = disk_is_full(folder or cache)
    if folder is None:
        place += ", or where this command's output goes"
    return (
        f"{place}. Make room: `orchestrate clean` removes what Fairlap can make again, and "
        "FAIRLAP_CACHE_DIR moves it"
    )


@contextmanager
def explaining_system_errors() -> Iterator[None]:
    """Turns the operating system's errors into a FairlapError that says what to do."""
    try:
        yield
    except UnicodeEncodeError as error:
        # File names and commands take the encoding of the locale that Python was started in.
        raise FairlapError(
            f"{error.object!r:.200} cannot be written in {error.encoding}. "
            "Use a UTF-8 locale, or set PYTHONUTF8=1."
        ) from error
    except OSError as error:
        raise FairlapError(f"{_explanation(error)}.") from error
