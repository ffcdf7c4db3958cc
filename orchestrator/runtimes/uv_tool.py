"""Running uv, which resolves locks and makes local environments."""

import os
import subprocess
from pathlib import Path

from orchestrator.domain.messages import one_line
from orchestrator.runtimes.network import Network

OLDEST_PYTHON = "3.11"


def run(
    network: Network, *arguments: str | Path, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    try:
        from uv import find_uv_bin
    except ImportError:
        return subprocess.CompletedProcess([], 127, "", "this Python lacks uv; pip install uv")

    # --no-config: a project's or the user's uv.toml must not change what a lock means.
    done = subprocess.run(
        [find_uv_bin(), "--no-config", "--color", "never", *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        env={"UV_HTTP_TIMEOUT": "300", **os.environ, **network.variables()},
        check=False,
        encoding="utf-8",
        errors="replace",
    )
    done.stderr = network.redact(done.stderr)
    return done


def complaint(stderr: str) -> str:
    """uv's error on one line."""
    _, marker, rest = stderr.partition("error:")
    return one_line(rest if marker else stderr).rstrip(".")
