"""`orchestrate compare`."""

from typing import Any

from orchestrator.analysis import compare as comparing
from orchestrator.app.configure.settings import report_options
from orchestrator.app.results import reports
from orchestrator.app.results.anonymized import anonymizer
from orchestrator.app.results.pages import page_folder, write_page
from orchestrator.domain import values
from orchestrator.domain.comparison import Comparison
from orchestrator.domain.options import parse_flag
from orchestrator.domain.progress import Progress
from orchestrator.report import markdown
from orchestrator.report.page import html, of_results
from orchestrator.store.results import ResultFolder

_UNKNOWN = "An anonymized result does not tell which host or GPU of its kind it ran on."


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
    sides = [reports.alone(ResultFolder.find(name, options.results_dir)) for name in (old, new)]
    before, now = map(anonymizer().evidence, sides) if options.anonymize else sides
    found = comparing.compare(
        comparing.Side.of(*before.stored[0]),
        comparing.Side.of(*now.stored[0]),
        options.margin if "margin" in flags else now.stored[0][0].options.margin,
        deviation,
        options.fail_slower,
    )
    if any(side.stored[0][0].anonymized for side in sides):
        known = [line for line in found.differences if not line.startswith("host: ")]
        found = found.model_copy(update={"differences": known, "notes": [*found.notes, _UNKNOWN]})
    folder = page_folder(out, f"compare-{found.old}-{found.new}", options)
    files = {"comparison.json": found, "summary.md": markdown.render_comparison(found)}
    page = of_results.comparison_page(found, before, now, options.charts)
    write_page(folder, files | html.render(page), progress)
    return found
