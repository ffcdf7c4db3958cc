"""`orchestrate report --history`."""

from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.evidence import Evidence
from orchestrator.analysis.history import history
from orchestrator.app.configure.settings import report_options
from orchestrator.app.results import reports
from orchestrator.app.results.anonymized import anonymizer
from orchestrator.app.results.pages import page_folder, write_page
from orchestrator.domain.errors import UsageError
from orchestrator.domain.history import History
from orchestrator.domain.progress import Progress
from orchestrator.report import markdown
from orchestrator.report.page import html, of_results
from orchestrator.store.results import ResultFolder

_DRIFT_NOTE = (
    "Results are not paired, so a machine's drift shows here as a change. `orchestrate compare` "
    "allows for that, and gives verdicts."
)


def _measured(results_dir: str, notes: list[str]) -> Iterator[Evidence]:
    """Yields each measured result once, even from within a merged one. They are read one by one."""
    seen = set()
    for folder in ResultFolder.stored(results_dir):
        try:
            for part in folder.parts():
                if (manifest := part.manifest()).imported:
                    notes.append(f"Result {manifest.id} is imported, and left out.")
                elif manifest.identity not in seen:
                    seen.add(manifest.identity)
                    yield reports.alone(part)
        except UsageError:
            notes.append(f"Result {folder.path.name} is left out: `orchestrate report` says why.")


def across_time(
    result: str | None, flags: dict[str, Any], out: str | None, progress: Progress
) -> History:
    """Writes the history of all stored results, or only of the cases that `result` has."""
    options, notes = report_options(flags), [_DRIFT_NOTE]
    # This also refuses a results folder that has no result in it.
    chosen = ResultFolder.find(result or "latest", options.results_dir)
    stored = _measured(options.results_dir, notes)
    shown = map(anonymizer().evidence, stored) if options.anonymize else stored
    plotted = history([(evidence.stored[0][0], evidence.summary) for evidence in shown], notes)
    if result:
        cells = reports.summary_of(chosen).cells
        cases = {cell.plain for cell in cells}
        wanted = [series for series in plotted.tracks if series.case in cases]
        plotted = plotted.model_copy(update={"tracks": wanted})
    files = {"history.json": plotted, "summary.md": markdown.render_history(plotted)}
    page = of_results.history_page(plotted, options.charts)
    write_page(page_folder(out, "history", options), files | html.render(page), progress)
    return plotted
