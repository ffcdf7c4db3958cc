"""`orchestrate report` and `compare`: all that is computed from results' raw runs."""

from typing import Any

from orchestrator.analysis import compare as comparing
from orchestrator.analysis.merge import merged
from orchestrator.analysis.summarize import summarize
from orchestrator.domain import values
from orchestrator.domain.options import parse_flag, parse_flags
from orchestrator.domain.progress import Progress
from orchestrator.domain.summary import Comparison, Summary
from orchestrator.report import csv_file, markdown
from orchestrator.store.results import ResultFolder


def summary_of(folder: ResultFolder, **changes: Any) -> Summary:
    """`changes` are to the price and the latency budget."""
    manifests = [(part, part.manifest()) for part in folder.parts()]
    parts = [(manifest, part.runs(manifest)) for part, manifest in manifests]
    if merge := folder.merge():
        return merged(merge.model_copy(update=changes), parts)
    ((manifest, runs),) = parts
    manifest.options = manifest.options.model_copy(update=changes)
    return summarize(manifest, runs)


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


def refresh(result: str, flags: dict[str, Any], progress: Progress) -> Summary:
    """With another price or budget than the result's own, its files stay as they are."""
    changes = parse_flags(flags)
    folder = ResultFolder.find(result, changes.pop("results_dir", "results"))
    summary = summary_of(folder, **changes)
    if not changes:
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
