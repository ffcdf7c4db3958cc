"""The `orchestrate` command: an error becomes one message and its documented exit code."""

import io
import signal
import sys
from collections.abc import Sequence

from orchestrator.api.errors import explaining_system_errors
from orchestrator.cli.commands import app
from orchestrator.domain.errors import FairlapError
from orchestrator.report.text import printable


def main(arguments: Sequence[str] | None = None) -> None:
    # Names come from files and workers, so the locale's encoding may have no way to write them.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # SIGTERM and SIGHUP act as Ctrl-C does: workers are removed, and finished runs are kept.
    # A shell starts background jobs with SIGINT ignored, so its handler is set too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with explaining_system_errors():
            app(arguments, prog_name="orchestrate")
    except FairlapError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
