"""The folder of a page that is on several results, and is no result itself."""

import re
from typing import Any

from orchestrator.app.results import reports
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.report.page import html
from orchestrator.store import hostpaths
from orchestrator.store.results import ResultFolder

_MARKS = ("comparison.json", "history.json")
_OF_A_PAGE = ("report.html", "summary.md", html.CHARTS)


def page_folder(out: str | None, name: str, options: Options) -> ResultFolder:
    name = "anonymized-" * options.anonymize + re.sub(r"[^\w.+-]", "_", name)[:200]
    folder = ResultFolder(
        hostpaths.reach(out) if out else hostpaths.reach(options.results_dir) / name
    )
    if folder.exists():
        raise UsageError(f"--out: {folder} is a result, and has a page of its own. Give another.")
    there = {name for name in (*_MARKS, *_OF_A_PAGE) if (folder.path / name).exists()}
    if there and there.isdisjoint(_MARKS):
        raise UsageError(f"{folder} has a {min(there)} that is not Fairlap's. Give another --out.")
    return folder


def write_page(folder: ResultFolder, files: dict[str, Any], progress: Progress) -> None:
    if reports.write_files(folder, files, progress):
        progress.say(f"The page is {folder}/report.html")
