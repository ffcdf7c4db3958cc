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
    # What --anonymize made.
    copy: ResultFolder | None = None


def evidence(folder: ResultFolder, **changes: Any) -> Evidence:
    """`changes` are to the price and the latency budget."""
    stored = [part.contents() for part in folder.parts()]
    if merge := folder.merge():
        return Evidence(stored, merge.model_copy(update=changes))
    stored[0][0].options = stored[0][0].options.model_copy(update=changes)
    return Evidence(stored)


def alone(folder: ResultFolder) -> Evidence:
    """Refuses a merged result."""
    return Evidence([folder.contents()])


def summary_of(folder: ResultFolder) -> Summary:
    return evidence(folder).summary


def write_files(folder: ResultFolder, files: Mapping[str, Any], progress: Progress) -> bool:
    """Charts of an earlier report go, since their numbers may have changed."""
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


def _shared(
    folder: ResultFolder, found: Evidence, options: Options, progress: Progress
) -> Finished:
    if all(manifest.anonymized for manifest, _ in found.stored):
        clean, copy = found, folder
    else:
        clean = anonymizer().evidence(found)
        copy = store_copy(folder, clean, options.results_dir)
    return Finished(
        folder, clean.summary, int(not write(copy, clean, progress, options.charts)), copy
    )


def published(folder: ResultFolder, options: Options, progress: Progress) -> Finished:
    """Writes its reports, and for --anonymize a copy."""
    found = evidence(folder)
    if not write(folder, found, progress, options.charts) and not options.anonymize:
        return Finished(folder, found.summary, 1)
    return (
        _shared(folder, found, options, progress)
        if options.anonymize
        else Finished(folder, found.summary, 0)
    )


def refresh(
    result: str, flags: dict[str, Any], progress: Progress
) -> tuple[Summary, ResultFolder | None]:
    """Gives the folder that has its page, if one was written. With another price or budget than
    the result's own, or with --anonymize, the result's files stay as they are."""
    options = report_options(flags)
    changes = options.model_dump(include={"price", "latency_budget"} & flags.keys())
    folder = ResultFolder.find(result, options.results_dir)
    found = evidence(folder, **changes)
    if options.anonymize:
        done = _shared(folder, found, options, progress)
        return done.summary, None if done.exit_code else done.copy
    written = not changes and write(folder, found, progress, options.charts)
    return found.summary, folder if written else None
