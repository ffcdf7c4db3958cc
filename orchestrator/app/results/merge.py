"""`orchestrate merge`: a new result that holds a whole copy of each that it joins."""

import re
import shutil
from collections import Counter
from typing import Any, NamedTuple

from orchestrator.app.configure.settings import report_options
from orchestrator.app.results import reports
from orchestrator.app.results.reports import Finished
from orchestrator.domain.errors import UsageError
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Merge
from orchestrator.store.results import MERGE, ResultFolder


class _Part(NamedTuple):
    name: str
    folder: ResultFolder
    run_count: int


def _parts(results: list[str], results_dir: str) -> dict[str, ResultFolder]:
    """The results to join, by the names of their new folders.

    A result may come twice, as through an earlier merge. Then the copy with more runs is kept.
    """
    by_identity: dict[object, _Part] = {}
    for result in results:
        for folder in ResultFolder.find(result, results_dir).parts():
            manifest = folder.manifest()
            name = re.sub(r"[^\w.+-]|^\W|^$", "_", manifest.id)[:80]
            part = _Part(name, folder, len(folder.runs(manifest)))
            if part.run_count > by_identity.setdefault(manifest.identity, part).run_count:
                by_identity[manifest.identity] = part
    if len(by_identity) < 2:
        raise UsageError(
            "merge needs two or more different results. `orchestrate list` shows them."
        )
    # Two machines may have started in the same second, which gives their results the same id.
    uses = Counter(part.name for part in by_identity.values())
    return {
        f"{part.name}.{number}" if uses[part.name] > 1 else part.name: part.folder
        for number, part in enumerate(by_identity.values(), 1)
    }


def merge(results: list[str], flags: dict[str, Any], progress: Progress) -> Finished:
    given = report_options(flags)
    results_dir = given.results_dir
    parts = _parts(results, results_dir)
    ResultFolder.check_room(results_dir)
    folder = ResultFolder.create(results_dir, ("parts",))

    def the_new_result(parent: str, names: list[str]) -> list[str]:
        """It may lie inside a result that it joins, and must not be copied into itself."""
        return [name for name in names if f"{parent}/{name}" == str(folder.path)]

    try:
        for name, part in parts.items():
            shutil.copytree(
                part.path,
                folder.path / "parts" / name,
                symlinks=True,
                ignore=the_new_result,
            )
        # This file is written last, since it is what makes the folder a result.
        terms = given.model_dump(include={"price", "latency_budget"})
        folder.write(MERGE, Merge(id=folder.path.name, parts=list(parts), **terms))
    except BaseException:
        shutil.rmtree(folder.path, ignore_errors=True)
        raise
    return reports.published(folder, given, progress)
