"""The `orchestrate` command: errors become one message and the contract's exit code."""

import io
import signal
import sys
from collections.abc import Sequence

from orchestrator.cli.commands import app
from orchestrator.domain.errors import FairlapError
from orchestrator.report.text import printable
from orchestrator.store.files import is_disk_full
from orchestrator.store.full_disk import disk_is_full, full_folder


def _explained(error: OSError) -> str:
    if not is_disk_full(error):
        return f"{error}. Check that path; FAIRLAP_CACHE_DIR and --results-dir move Fairlap's files"
    # Here, so that --help does not wait for it.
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


def main(arguments: Sequence[str] | None = None) -> None:
    # Names come from files and workers, so the locale's encoding may have no way to write them.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Being told to stop is Ctrl-C by another name: workers are removed and finished runs kept.
    # A shell starts background jobs with SIGINT ignored, so that one is set too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        app(arguments, prog_name="orchestrate")
    except FairlapError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
    except UnicodeEncodeError as error:
        # File names and commands take the encoding of the locale that Python was started in.
        advice = "Use a UTF-8 locale, or set PYTHONUTF8=1"
        message = f"Error: {error.object!r:.200} cannot be written in {error.encoding}. {advice}."
        print(printable(message), file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        print(printable(f"Error: {_explained(error)}."), file=sys.stderr)
        sys.exit(1)
