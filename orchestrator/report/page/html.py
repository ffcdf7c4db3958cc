"""From a page to its files. The template escapes all that it is given."""

import base64
import itertools
from dataclasses import dataclass, field
from importlib import resources

import jinja2

from orchestrator.report.charts.specs import Chart, Curves, Rows
from orchestrator.report.page.parts import Page
from orchestrator.report.text import printable

CHARTS = "charts"


def _described(chart: Chart) -> str:
    """The chart's alternative text, for a screen reader."""
    match plot := chart.plot:
        case Rows():
            content = "; ".join(f"{row.label}: {row.shown}" for row in plot.rows)
        case Curves():
            names = ", ".join(series.label for series in plot.series)
            content = f"{plot.y.label} against {plot.x.label}, for {names}"
        case _:
            content = f"the time of each pass, for {', '.join(strip.label for strip in plot)}"
    return f"{chart.title}, {chart.subject}: {content}."


@dataclass
class _ChartFiles:
    """Draws each chart as the template reaches it, and collects the files."""

    files: dict[str, str | bytes] = field(default_factory=dict)

    def source(self, chart: Chart) -> str:
        from orchestrator.report.charts.drawing import draw

        svg, png = draw(chart)
        stem = f"{CHARTS}/{len(self.files) // 2 + 1:02d}-{chart.kind}"
        self.files |= {f"{stem}.svg": svg, f"{stem}.png": png}
        return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def render(page: Page) -> dict[str, str | bytes]:
    """The page and its charts, by their file names within a folder."""
    templates = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
    )
    package, charts = resources.files(__package__), _ChartFiles()
    text = templates.from_string((package / "page.html").read_text("utf-8")).render(
        page=page,
        style=(package / "page.css").read_text("utf-8"),
        kind=lambda part: type(part).__name__,
        source=charts.source,
        described=_described,
        zip=itertools.zip_longest,
    )
    return charts.files | {"report.html": text}
