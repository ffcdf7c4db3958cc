"""`orchestrate merge`: a new result that holds a whole copy of each that it joins."""

import re
import shutil
from typing import Any

from orchestrator.app.configure.settings import report_options
from orchestrator.app.results import reports
from orchestrator.app.results.reports import Finished
from orchestrator.domain.errors import UsageError
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Merge
from orchestrator.store.results import MERGE, ResultFolder


def _parts(results: list[str], results_dir: str) -> dict[str, ResultFolder]:
    """By name. One that comes twice, as through an earlier merge, counts once."""
    found: dict[object, tuple[str, ResultFolder]] = {}
    for part in (p for name in results for p in ResultFolder.find(name, results_dir).parts()):
        manifest = part.manifest()
        runs, name = part.runs(manifest), re.sub(r"[^\w.+-]|^\W|^$", "_", manifest.id)[:80]
        same = manifest.identity
        if same not in found or len(runs) > len(found[same][1].runs(found[same][1].manifest())):
            found[same] = name, part
    if len(found) < 2:
        raise UsageError(
            "merge needs two or more different results. `orchestrate list` shows them."
        )
    names = [name for name, _ in found.values()]
    # Two machines may have started in the same second.
    return {
        name + f".{at + 1}" * (names.count(name) > 1): part
        for at, (name, part) in enumerate(found.values())
    }


def merge(results: list[str], flags: dict[str, Any], progress: Progress) -> Finished:
    given = report_options(flags)
    results_dir = given.results_dir
    parts = _parts(results, results_dir)
    ResultFolder.check_room(results_dir)
    folder = ResultFolder.create(results_dir, ("parts",))
    try:
        for name, part in parts.items():
            shutil.copytree(
                part.path,
                folder.path / "parts" / name,
                symlinks=True,
                ignore=lambda at, names: [n for n in names if f"{at}/{n}" == str(folder.path)],
            )
        # Last, since this is what makes the folder a result.
        terms = given.model_dump(include={"price", "latency_budget"})
        folder.write(MERGE, Merge(id=folder.path.name, parts=list(parts), **terms))
    except BaseException:
        shutil.rmtree(folder.path, ignore_errors=True)
        raise
    return reports.published(folder, given, progress)
