"""The configurations that tuning tried for one case, with a description of each."""

from collections.abc import Iterator

from orchestrator.analysis.evidence import Detail
from orchestrator.domain.catalog import Catalog
from orchestrator.domain.records import TunedCandidate
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Table
from orchestrator.report.figures import NONE, number
from orchestrator.report.page.parts import Fold, Part

_HEADERS = ["contender", "configuration", "outcome", "ms a pass", "what it does"]


def _outcome(candidate: TunedCandidate, winner: str | None) -> str:
    if candidate.path == winner:
        return "chosen"
    if candidate.status is None:
        return "skipped" if candidate.skipped else "not tried"
    return "not chosen" if candidate.status == Status.OK else candidate.status.value


def _rows(detail: Detail, label: str, catalog: Catalog) -> Iterator[list[str]]:
    # The catalog lacks a contender from the user's folder, and a path that has been retired.
    framework = catalog.frameworks.get(detail.cell.framework)
    descriptions = {name: path.about for name, path in framework.paths.items()} if framework else {}
    if tuning := detail.setup.race:
        for candidate in sorted(tuning.entrants, key=lambda tried: tried.path != tuning.winner):
            name, milliseconds = candidate.path, candidate.pass_s and 1000 * candidate.pass_s
            outcome = _outcome(candidate, tuning.winner)
            yield [label, name, outcome, number(milliseconds), descriptions.get(name, NONE)]


def tuning_part(details: list[Detail], labels: dict[str, str], catalog: Catalog) -> Iterator[Part]:
    rows = [row for detail in details for row in _rows(detail, labels[detail.cell.id], catalog)]
    if rows:
        words = tuple(header for header in _HEADERS if header != "ms a pass")
        explanation = (
            "Before measuring, tuning times each framework briefly in several configurations and "
            "keeps the fastest. No other figure on this page uses these times."
        )
        yield Fold(
            "The configurations that tuning tried", [explanation, Table(_HEADERS, rows, words)]
        )
