"""`orchestrate report`: a result's summary and reports, from its raw runs."""

from orchestrator.analysis.summarize import summarize
from orchestrator.domain.progress import Progress
from orchestrator.domain.summary import Summary
from orchestrator.report import csv_file, markdown
from orchestrator.store.results import ResultFolder


def summary_of(folder: ResultFolder) -> Summary:
    return summarize(folder.manifest(), folder.runs())


def write(folder: ResultFolder, summary: Summary) -> None:
    folder.write("summary.json", summary)
    folder.write("summary.csv", csv_file.render(summary))
    folder.write("summary.md", markdown.render(summary))


def refresh(result: str, results_dir: str, progress: Progress) -> Summary:
    folder = ResultFolder.find(result, results_dir)
    summary = summary_of(folder)
    try:
        write(folder, summary)
    except OSError as error:
        progress.say(f"The reports in {folder} stay as they were: {error.strerror}.")
    return summary
