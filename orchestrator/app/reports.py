"""`orchestrate report` and `compare`: all that is computed from results' raw runs."""

from orchestrator.analysis import compare as comparing
from orchestrator.analysis.summarize import summarize
from orchestrator.domain import values
from orchestrator.domain.options import parse_flag
from orchestrator.domain.progress import Progress
from orchestrator.domain.summary import Comparison, Summary
from orchestrator.report import csv_file, markdown
from orchestrator.store.results import ResultFolder


def summary_of(folder: ResultFolder) -> Summary:
    manifest = folder.manifest()
    return summarize(manifest, folder.runs(manifest))


def write(folder: ResultFolder, summary: Summary, progress: Progress) -> bool:
    try:
        folder.write("summary.json", summary)
        folder.write("summary.csv", csv_file.render(summary))
        folder.write("summary.md", markdown.render(summary))
    except OSError as error:
        progress.say(
            f"The reports in {folder} could not be written: {error.strerror}. "
            "`orchestrate report` writes them once that is put right."
        )
        return False
    return True


def refresh(result: str, results_dir: str, progress: Progress) -> Summary:
    folder = ResultFolder.find(result, results_dir)
    summary = summary_of(folder)
    write(folder, summary, progress)
    return summary


def compare(old: str, new: str, results_dir: str, **shares: str | None) -> Comparison:
    """`shares` are margin, drift and fail_slower, as typed."""
    given = {
        name: parse_flag(name, typed, values.share)
        for name, typed in shares.items()
        if typed is not None
    }
    sides = []
    for name in (old, new):
        folder = ResultFolder.find(name, results_dir)
        manifest = folder.manifest()
        sides.append(comparing.Side.of(manifest, folder.runs(manifest)))
    before, now = sides
    margin = given.get("margin")
    return comparing.compare(
        before,
        now,
        now.manifest.options.margin if margin is None else margin,
        given.get("drift"),
        given.get("fail_slower"),
    )
