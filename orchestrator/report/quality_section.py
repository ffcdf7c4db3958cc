"""How reports show quality: as columns, as notes under a table, and as a phrase."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from orchestrator.domain.quality import FEWEST_SAMPLES, Quality, QualityFigure
from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Columns, without_empty
from orchestrator.report.figures import NONE
from orchestrator.report.task_report import report_of
from orchestrator.report.text import counted, listed

MEASURES = {
    "top1_agreement": "top-1 agreement",
    "cosine_similarity": "cosine similarity",
    "order_agreement": "order agreement",
    "relative_accuracy": "relative accuracy",
}
# Above this, a sample differs from the reference too little to be named in the brief report.
_WORTH_NAMING = 0.9999


def share(value: float | None) -> str:
    """Rounds down, so that a value is never shown as meeting a limit that it misses."""
    if value is None:
        return NONE
    # The addition keeps fp32's rounding from showing as 99.9%.
    return f"{math.floor(value * 1000 + 1e-3) / 10:.1f}%".replace("100.0", "100")


def with_interval(figure: QualityFigure | None) -> str:
    if figure is None:
        return NONE
    low, high = (share(bound).rstrip("%") for bound in figure.ci95 or (None, None))
    return share(figure.value) if low == high else f"{share(figure.value)} ({low}-{high})"


def quality_in_words(cell: CellSummary) -> str:
    """The cell's quality as a sentence gives it: "cosine similarity 99.1% (98.9-99.3)"."""
    if not (quality := cell.quality):
        return "quality not measured"
    words = f"{MEASURES[quality.measure]} {with_interval(quality)}"
    return f"{words} on only {counted(quality.samples, 'sample')}" if quality.too_few else words


def columns(cells: list[CellSummary]) -> Columns:
    """Empty unless quality was measured."""
    return without_empty(
        {
            "quality": [with_interval(cell.quality) for cell in cells],
            "accuracy": [share(cell.quality.accuracy if cell.quality else None) for cell in cells],
        }
    )


def _named(figure: QualityFigure) -> str:
    return f"{MEASURES[figure.measure]} of {figure.output}"


def _what_was_measured(quality: Quality) -> Iterator[str]:
    what = listed([f"the {_named(figure)}" for figure in quality.figures])
    if len(quality.figures) > 1:
        what = f"the lowest of {what}"
    samples = max(figure.samples for figure in quality.figures)
    note = f"Quality is {what}, against the reference, on {counted(samples, 'real sample')}"
    if near_ties := sum(figure.near_ties for figure in quality.figures):
        note += f" ({counted(near_ties, 'near tie')} left out)"
    yield note
    if quality.reference_accuracy is not None:
        yield f"The reference's own accuracy is {share(quality.reference_accuracy)}"


def _caveats(qualities: list[Quality], is_int8: bool) -> Iterator[str]:
    if fewest := min((quality.samples for quality in qualities if quality.too_few), default=0):
        yield (
            f"Too few samples to judge quality by: {fewest}, where at least {FEWEST_SAMPLES} are "
            "needed. Give more; a few hundred narrow the interval to about 1%"
        )
    if is_int8 and not qualities[0].held_out:
        yield "These samples also calibrated int8, which flatters a static recipe"


def _worst_samples(quality: Quality) -> str:
    return "; ".join(
        f"{worst.sample} ({share(worst.value)})" if worst.value else worst.sample
        for worst in quality.worst
    )


def _contenders_by(
    text_of: Callable[[CellSummary], str | None], cells: list[CellSummary], labels: dict[str, str]
) -> dict[str, list[str]]:
    contenders = defaultdict(list)
    for cell in cells:
        if text := text_of(cell):
            contenders[text].append(labels[cell.id])
    return contenders


def notes(cells: list[CellSummary], labels: dict[str, str], *, in_full: bool) -> Iterator[str]:
    """The notes on one case's quantisation recipes and quality."""
    precision = cells[0].precision
    for recipe, names in _contenders_by(lambda cell: cell.int8_recipe, cells, labels).items():
        yield f"{precision} recipe of {listed(names)}: {recipe}"
    if report_of(cells[0]).explains_quality:
        return
    measured = {labels[cell.id]: cell.quality for cell in cells if cell.quality}
    if qualities := list(measured.values()):
        yield from _what_was_measured(qualities[0])
        yield from _caveats(qualities, precision == "int8")
    for name, quality in measured.items():
        if in_full and len(quality.figures) > 1:
            figures = (f"{_named(figure)} {with_interval(figure)}" for figure in quality.figures)
            yield f"Quality of {name}: {'; '.join(figures)}"
        if quality.worst and (in_full or quality.worst[0].value < _WORTH_NAMING):
            yield f"{name} disagrees most on {_worst_samples(quality)}"
    # Nobody misses the quality of fp32, unless other contenders have theirs.
    if measured or precision == "int8" or (in_full and not precision.startswith("fp32")):
        reasons = _contenders_by(lambda cell: cell.no_quality_reason, cells, labels)
        for reason, names in reasons.items():
            whose = f" for {listed(names)}" if measured else ""
            yield f"Quality was not measured{whose}, because {reason}"


def axis_title(cells: list[CellSummary]) -> str:
    measures = {cell.quality.measure for cell in cells if cell.quality}
    return MEASURES[measures.pop()] if len(measures) == 1 else "quality"
