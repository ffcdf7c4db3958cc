"""A result's reports, which are computed from its raw runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.analysis.evidence import Evidence
from orchestrator.app.configure.settings import report_options
from orchestrator.app.results.anonymized import anonymizer, store_copy
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.summary import Summary
from orchestrator.report import csv_file, markdown
from orchestrator.report.page import html, of_result
from orchestrator.store.results import ResultFolder


@dataclass(frozen=True)
class Finished:
    folder: ResultFolder
    summary: Summary
    exit_code: int
    # The copy that --anonymize made.
    copy: ResultFolder | None = None


def evidence(folder: ResultFolder, **changes: Any) -> Evidence:
    """Reads a result. `changes` may give it another price or latency budget."""
    stored = [part.contents() for part in folder.parts()]
    if merge := folder.merge():
        return Evidence(stored, merge.model_copy(update=changes))
    stored[0][0].options = stored[0][0].options.model_copy(update=changes)
    return Evidence(stored)


def alone(folder: ResultFolder) -> Evidence:
    """Reads a single result, and refuses a merged one."""
    return Evidence([folder.contents()])


def summary_of(folder: ResultFolder) -> Summary:
    return evidence(folder).summary


def write_files(folder: ResultFolder, files: Mapping[str, Any], progress: Progress) -> bool:
    """Says whether the files could be written. Removes the charts of an earlier report."""
    try:
        for name, content in files.items():
            folder.write(name, content)
        for chart in folder.path.glob(f"{html.CHARTS}/[0-9][0-9]*-*.[sp][vn]g"):
            if f"{html.CHARTS}/{chart.name}" not in files:
                chart.unlink()
    except OSError as error:
        progress.say(
            f"The reports in {folder} could not be written: {error.strerror}. "
            "`orchestrate report` writes them once that is put right."
        )
        return False
    return True


def write(folder: ResultFolder, found: Evidence, progress: Progress, charts: str) -> bool:
    summary = found.summary
    plain = {
        "summary.json": summary,
        "summary.csv": csv_file.render(summary),
        "summary.md": markdown.render(summary),
    }
    return write_files(folder, plain | html.render(of_result.page(found, charts)), progress)


def _write_anonymized(
    folder: ResultFolder, original: Evidence, options: Options, progress: Progress
) -> Finished:
    if all(manifest.anonymized for manifest, _ in original.stored):
        clean, copy = original, folder
    else:
        clean = anonymizer().evidence(original)
        copy = store_copy(folder, clean, options.results_dir)
    is_written = write(copy, clean, progress, options.charts)
    return Finished(folder, clean.summary, 0 if is_written else 1, copy)


def published(folder: ResultFolder, options: Options, progress: Progress) -> Finished:
    """Writes a result's reports, and with --anonymize also a copy to share."""
    contents = evidence(folder)
    is_written = write(folder, contents, progress, options.charts)
    if options.anonymize:
        return _write_anonymized(folder, contents, options, progress)
    return Finished(folder, contents.summary, 0 if is_written else 1)


def refresh(
    result: str, flags: dict[str, Any], progress: Progress
) -> tuple[Summary, ResultFolder | None]:
    """Gives a result's summary, and the folder of its page if one was written.

    With --anonymize, or with a price or a latency budget, the result's own files stay as they are.
    """
    options = report_options(flags)
    changes = options.model_dump(include={"price", "latency_budget"} & flags.keys())
    folder = ResultFolder.find(result, options.results_dir)
    contents = evidence(folder, **changes)
    if options.anonymize:
        finished = _write_anonymized(folder, contents, options, progress)
        return finished.summary, None if finished.exit_code else finished.copy
    is_written = not changes and write(folder, contents, progress, options.charts)
    return contents.summary, folder if is_written else None
