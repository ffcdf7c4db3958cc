"""Running uv, which resolves locks and makes local environments."""

import os
import subprocess
from pathlib import Path

from orchestrator.runtimes.network import Network

OLDEST_PYTHON = "3.11"
_KEPT_AT_EACH_END = 400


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
    """uv's error on one line. A long one loses its middle, since either end may have the cause."""
    _, marker, rest = stderr.partition("error:")
    text = " ".join((rest if marker else stderr).split()).rstrip(".")
    if len(text) <= 2 * _KEPT_AT_EACH_END:
        return text
    return f"{text[:_KEPT_AT_EACH_END]} ... {text[-_KEPT_AT_EACH_END:]}"
