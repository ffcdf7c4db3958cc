"""The number of threads in this process, native ones included."""

import os
import subprocess
import sys
from pathlib import Path


def thread_count() -> int:
    # psutil would do this, but a worker runs on stored locks and in users' environments that
    # lack it.
    if sys.platform == "darwin":
        # macOS has no /proc. Its ps prints a header, and then a line for each thread.
        listing = subprocess.check_output(["ps", "-M", "-p", str(os.getpid())])
        return len(listing.splitlines()) - 1
    return len(list(Path("/proc/self/task").iterdir()))
