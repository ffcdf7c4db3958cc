"""The `orchestrate` command: errors become one message and the contract's exit code."""

import signal
import sys
from collections.abc import Sequence

from orchestrator.cli.commands import app
from orchestrator.domain.errors import FairlapError
from orchestrator.report.text import printable
from orchestrator.store.files import is_disk_full


def main(arguments: Sequence[str] | None = None) -> None:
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
    except OSError as error:
        advice = (
            "Make room; `orchestrate clean` removes what Fairlap can make again."
            if is_disk_full(error)
            else "Check that path; FAIRLAP_CACHE_DIR and --results-dir move Fairlap's files."
        )
        print(printable(f"Error: {error}. {advice}"), file=sys.stderr)
        sys.exit(1)
