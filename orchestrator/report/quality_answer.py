"""The answer of a result in which speed is traded against quality."""

from orchestrator.analysis.quality import meets
from orchestrator.domain.summary import CellSummary, Choice, Summary
from orchestrator.report.choices_section import namer
from orchestrator.report.figures import percent
from orchestrator.report.labels import main_metrics, score, speed_in_words
from orchestrator.report.quality_section import quality_in_words
from orchestrator.report.text import first_few, listed

_MOST_NAMED = 3


def _deciding_choice(summary: Summary) -> Choice | None:
    """The choice that answers the whole result, if it has one work with a trade-off."""
    precisions = {cell.precision for cell in summary.cells if cell.quality}
    if not summary.min_quality and len(precisions) < 2:
        return None
    goal = "meets_quality" if summary.min_quality else "fastest"
    choices = [choice for choice in summary.choices if choice.goal == goal]
    return choices[0] if len(choices) == 1 else None


def _described(cell: CellSummary, summary: Summary) -> str:
    name = namer([other for other in summary.cells if other.work == cell.work], summary)(cell)
    return f"{name}, at {speed_in_words(cell)} with {quality_in_words(cell)}"


def _none_meets(choice: Choice, summary: Summary, least: float) -> str:
    qualities = {cell.id: cell.quality.value for cell in summary.cells if cell.quality}
    if not qualities:
        return f"No cell can be named for a quality of {percent(least)}: {choice.reason}."
    closest = max(summary.cells, key=lambda cell: qualities.get(cell.id, -1))
    return (
        f"No cell has a quality of {percent(least)}. The closest is "
        f"{_described(closest, summary)}. Lower --min-quality, or add a higher --precision."
    )


def _doubts(choice: Choice, leader: CellSummary, summary: Summary) -> list[str]:
    doubts, quality, least = [], leader.quality, summary.min_quality
    if summary.quick:
        doubts.append("This is a quick run, so the order is provisional.")
    elif not choice.cell:
        name = namer([cell for cell in summary.cells if cell.work == leader.work], summary)
        rivals = [name(cell) for cell in summary.cells if cell.id in choice.among[1:]]
        over = listed(first_few(rivals, _MOST_NAMED))
        doubts.append(f"It is not surely faster than {over}: {choice.reason}.")
    if leader.generation and leader.precision.startswith("fp32"):
        # Its logits have passed the check of fp32, which says more than any count of tokens.
        return doubts
    if quality and quality.too_few:
        doubts.append("The samples are too few to be sure of its quality.")
    elif quality and least and quality.ci95 and quality.ci95[0] < least <= quality.value:
        doubts.append(f"The interval of its quality reaches below {percent(least)}.")
    return doubts


def of_result(summary: Summary) -> str | None:
    """None unless --min-quality was given, or quality was measured in several precisions."""
    if not (choice := _deciding_choice(summary)):
        return None
    least = summary.min_quality
    if not choice.among:
        return _none_meets(choice, summary, least or 0)
    leader = next(cell for cell in summary.cells if cell.id == choice.among[0])
    limit = f" with a quality of at least {percent(least)}" if least else ""
    sentences = [f"The fastest{limit} is {_described(leader, summary)}."]
    sentences += _doubts(choice, leader, summary)
    # In an answer on several metrics, only the sentence on the deciding one gives advice.
    if not least and not meets(leader.quality, 1) and leader.metric == main_metrics(leader)[0]:
        in_fp32 = [c for c in summary.cells if c.quality and c.precision.startswith("fp32")]
        if in_fp32 and leader not in in_fp32:
            fastest = max(in_fp32, key=score)
            sentences.append(
                f"In fp32, {fastest.contender} is ahead, at {speed_in_words(fastest)}."
            )
        sentences.append("--min-quality names the fastest that is good enough.")
    return " ".join(sentences)
