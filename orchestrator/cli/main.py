"""The `orchestrate` command: errors become one message and the contract's exit code."""

import errno
import signal
import sys
from collections.abc import Sequence

from orchestrator.cli.commands import app
from orchestrator.domain.errors import FairlapError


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
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = (
            "Make room; `orchestrate clean` removes what Fairlap can make again."
            if full
            else "Check that path; FAIRLAP_CACHE_DIR and --results-dir move Fairlap's files."
        )
        print(f"Error: {error}. {advice}", file=sys.stderr)
        sys.exit(1)
