"""`orchestrate compare` and `report --history`: several results, and a page on them."""

import re
from collections.abc import Iterator
from typing import Any

from orchestrator.analysis import compare as comparing
from orchestrator.analysis.evidence import Evidence
from orchestrator.analysis.history import history
from orchestrator.app import reports
from orchestrator.app.anonymized import anonymizer
from orchestrator.app.settings import report_options
from orchestrator.domain import values
from orchestrator.domain.comparison import Comparison
from orchestrator.domain.errors import UsageError
from orchestrator.domain.history import History
from orchestrator.domain.options import Options, parse_flag
from orchestrator.domain.progress import Progress
from orchestrator.report import markdown
from orchestrator.report.page import html, of_results
from orchestrator.store import hostpaths
from orchestrator.store.results import ResultFolder

_DRIFT = (
    "Results are not paired, so a machine's drift shows here as a change. `orchestrate compare` "
    "allows for that, and gives verdicts."
)


def _page_folder(out: str | None, name: str, options: Options) -> ResultFolder:
    name = "anonymized-" * options.anonymize + re.sub(r"[^\w.+-]", "_", name)[:200]
    folder = ResultFolder(
        hostpaths.reach(out) if out else hostpaths.reach(options.results_dir) / name
    )
    if folder.exists():
        raise UsageError(f"--out: {folder} is a result, and has a page of its own. Give another.")
    return folder


def _write(folder: ResultFolder, files: dict[str, Any], progress: Progress) -> None:
    if reports.write_files(folder, files, progress):
        progress.say(f"The page is {folder}/report.html")


def _alone(folder: ResultFolder) -> Evidence:
    return Evidence([(manifest := folder.manifest(), folder.runs(manifest))])


def compare(
    old: str,
    new: str,
    flags: dict[str, Any],
    drift: str | None,
    out: str | None,
    progress: Progress,
) -> Comparison:
    options = report_options(flags)
    deviation = None if drift is None else parse_flag("drift", drift, values.share)
    sides = [_alone(ResultFolder.find(name, options.results_dir)) for name in (old, new)]
    before, now = map(anonymizer().evidence, sides) if options.anonymize else sides
    found = comparing.compare(
        comparing.Side.of(*before.stored[0]),
        comparing.Side.of(*now.stored[0]),
        options.margin if "margin" in flags else now.stored[0][0].options.margin,
        deviation,
        options.fail_slower,
    )
    folder = _page_folder(out, f"compare-{found.old}-{found.new}", options)
    files = {"comparison.json": found, "summary.md": markdown.render_comparison(found)}
    page = of_results.comparison_page(found, before, now, options.charts)
    _write(folder, files | html.render(page), progress)
    return found


def _measured(results_dir: str, notes: list[str]) -> Iterator[Evidence]:
    """Each once, those within merged results too. One at a time, since they may be many."""
    seen = set()
    for folder in ResultFolder.stored(results_dir):
        try:
            for part in folder.parts():
                if (manifest := part.manifest()).imported:
                    notes.append(f"Result {manifest.id} is imported, and left out.")
                elif manifest.identity not in seen:
                    seen.add(manifest.identity)
                    yield _alone(part)
        except UsageError:
            notes.append(f"Result {folder.path.name} is left out: `orchestrate report` says why.")


def across_time(
    result: str | None, flags: dict[str, Any], out: str | None, progress: Progress
) -> History:
    """With a result, only its cases."""
    options, notes = report_options(flags), [_DRIFT]
    # Refuses a folder with no result in it.
    chosen = ResultFolder.find(result or "latest", options.results_dir)
    stored = _measured(options.results_dir, notes)
    shown = map(anonymizer().evidence, stored) if options.anonymize else stored
    found = history([(each.stored[0][0], each.summary) for each in shown], notes)
    if result:
        cells = reports.summary_of(chosen).cells
        cases = {cell.but(device=cell.device.removesuffix(":0")) for cell in cells}
        found = found.model_copy(update={"tracks": [t for t in found.tracks if t.case in cases]})
    files = {"history.json": found, "summary.md": markdown.render_history(found)}
    page = of_results.history_page(found, options.charts)
    _write(_page_folder(out, "history", options), files | html.render(page), progress)
    return found
