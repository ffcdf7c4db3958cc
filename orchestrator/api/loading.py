"""`orchestrator.load`, which needs none of the code that measures."""

import os

from orchestrator.api.errors import explaining_system_errors
from orchestrator.app.results.loading import Result
from orchestrator.domain.errors import UsageError
from orchestrator.store.results import ResultFolder


def _path_text(argument: str, value: object) -> str:
    if not isinstance(value, str | bytes | os.PathLike) or "\0" in os.fsdecode(value):
        raise UsageError(f"load(): {argument} cannot be {value!r:.80}. Give a name or a path.")
    return os.fsdecode(value)


def load(result: object, results_dir: object) -> Result:
    name = _path_text("result", result.path if isinstance(result, Result) else result)
    parent = "results" if results_dir is None else _path_text("results_dir", results_dir)
    with explaining_system_errors():
        return Result(ResultFolder.find(name, parent))
