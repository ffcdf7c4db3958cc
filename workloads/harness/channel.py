"""How a worker sends replies to the orchestrator, and finds the folders that it was given."""

import json
import os
from pathlib import Path
from typing import Any

MARKER = "@fairlap "


def folder(name: str) -> Path:
    return Path(os.environ[f"WORKER_{name.upper()}"])


class Channel:
    """Keeps stdout for replies. Whatever else is printed, by native code too, goes to stderr."""

    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)

    def reply(self, event: str, **fields: Any) -> None:
        self._replies.write(f"\n{MARKER}{json.dumps({'event': event, **fields})}\n")
        self._replies.flush()
