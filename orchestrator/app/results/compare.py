"""`orchestrate compare`."""

from typing import Any

from orchestrator.analysis import compare as comparing
from orchestrator.app.configure.settings import report_options
from orchestrator.app.results import reports
from orchestrator.app.results.anonymized import anonymizer
from orchestrator.app.results.pages import page_folder, write_page
from orchestrator.domain import values
from orchestrator.domain.comparison import Comparison
from orchestrator.domain.options import Options, parse_flag
from orchestrator.domain.progress import Progress
from orchestrator.report import markdown
from orchestrator.report.page import html, of_results
from orchestrator.store.results import ResultFolder

_HOST_IS_UNKNOWN = "An anonymized result does not tell which host or GPU of its kind it ran on."


def page_folder_of(comparison: Comparison, out: str | None, options: Options) -> ResultFolder:
    return page_folder(out, f"compare-{comparison.old}-{comparison.new}", options)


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
    comparison = comparing.compare(
        comparing.Side.of(*before.stored[0]),
        comparing.Side.of(*now.stored[0]),
        options.margin if "margin" in flags else now.stored[0][0].options.margin,
        deviation,
        options.fail_slower,
        options.metric,
    )
    if any(side.stored[0][0].anonymized for side in sides):
        known = [line for line in comparison.differences if not line.startswith("host: ")]
        comparison = comparison.model_copy(
            update={"differences": known, "notes": [*comparison.notes, _HOST_IS_UNKNOWN]}
        )
    folder = page_folder_of(comparison, out, options)
    files = {"comparison.json": comparison, "summary.md": markdown.render_comparison(comparison)}
    page = of_results.comparison_page(comparison, before, now, options.charts)
    write_page(folder, files | html.render(page), progress)
    return comparison
