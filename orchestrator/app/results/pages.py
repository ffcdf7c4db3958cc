"""The folder of a page that is about several results: a comparison or a history."""

import re
from typing import Any

from orchestrator.app.results import reports
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.report.page import html
from orchestrator.store import hostpaths
from orchestrator.store.results import ResultFolder

# One of these files marks a folder as a page of Fairlap's, which may be written over.
_MARKS = ("comparison.json", "history.json")
_PAGE_FILES = ("report.html", "summary.md", html.CHARTS)


def page_folder(out: str | None, name: str, options: Options) -> ResultFolder:
    name = re.sub(r"[^\w.+-]", "_", name)[:200]
    if options.anonymize:
        name = f"anonymized-{name}"
    folder = ResultFolder(
        hostpaths.reach(out) if out else hostpaths.reach(options.results_dir) / name
    )
    if folder.exists():
        raise UsageError(f"--out: {folder} is a result, and has a page of its own. Give another.")
    present = {name for name in (*_MARKS, *_PAGE_FILES) if (folder.path / name).exists()}
    if present and present.isdisjoint(_MARKS):
        raise UsageError(
            f"{folder} has a {min(present)} that is not Fairlap's. Give another --out."
        )
    return folder


def write_page(folder: ResultFolder, files: dict[str, Any], progress: Progress) -> None:
    if reports.write_files(folder, files, progress):
        progress.say(f"The page is {folder}/report.html")
