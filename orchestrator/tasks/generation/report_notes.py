"""The notes under the tables of a case that generates text."""

import json
from collections.abc import Iterator

from orchestrator.analysis.tokens import FEWEST_GAPS_FOR_P99
from orchestrator.domain.generation import Agreement
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Status
from orchestrator.report.cases import by_case
from orchestrator.report.figures import number
from orchestrator.report.text import listed, shortened
from orchestrator.tasks.generation.report_values import fact, has_p99_of_runs

_BRIEF_CHARACTERS, _FULL_CHARACTERS = 42, 400
_MOST_IDS = 12


def _first(cells: list[CellSummary], path: str) -> CellSummary | None:
    return next((cell for cell in cells if fact(cell, path)), None)


def _names(cells: list[CellSummary], labels: dict[str, str]) -> str:
    return listed([labels[cell.id] for cell in cells])


def _cut(cells: list[CellSummary]) -> Iterator[str]:
    cell = _first(cells, "model")
    model = cell and fact(cell, "model")
    if model and model.layers < model.full_layers:
        yield (
            f"The model is cut to {model.layers} of its {model.full_layers} layers, so these are "
            "not the whole model's figures"
        )


def _quoted(text: str, most: int) -> str:
    """In quotes, with line breaks and other control characters written as escapes."""
    return json.dumps(shortened(text, most), ensure_ascii=False)


def _continuation(agreement: Agreement, in_full: bool) -> str:
    if agreement.text:
        return f": {_quoted(agreement.text, _FULL_CHARACTERS if in_full else _BRIEF_CHARACTERS)}"
    if in_full and agreement.tokens:
        return f"; the ids begin with {' '.join(map(str, agreement.tokens[:_MOST_IDS]))}"
    return ""


def _relation(agreement: Agreement) -> str:
    if agreement.same_tokens is None:
        return "is checked step by step against the reference"
    if agreement.same_tokens:
        return "is the reference's"
    if agreement.first_difference is None:
        return "differs from the reference's"
    return f"parts from the reference's at token {agreement.first_difference + 1}"


def _texts(cells: list[CellSummary], labels: dict[str, str], in_full: bool) -> Iterator[str]:
    """One note for all the contenders whose text is alike."""

    def described(cell: CellSummary) -> str:
        agreement = fact(cell, "agreement")
        # The brief report quotes only one text, or else those that equal the reference's.
        is_quoted = in_full or agreement.same_tokens is not False or not quotes_reference
        return _relation(agreement) + (_continuation(agreement, in_full) if is_quoted else "")

    checked = [cell for cell in cells if cell.status == Status.OK and fact(cell, "agreement")]
    quotes_reference = _first(checked, "agreement.same_tokens") is not None
    for description, alike in by_case(checked, described).items():
        whose = "all contenders" if len(alike) == len(cells) > 1 else _names(alike, labels)
        yield f"The text of {whose} {description}"
    if in_full and not quotes_reference and (cell := _first(checked, "model.text")):
        yield f"The reference's text: {_quoted(fact(cell, 'model.text'), _FULL_CHARACTERS)}"


def _p99(cells: list[CellSummary], in_full: bool) -> Iterator[str]:
    lacking = [cell for cell in cells if not has_p99_of_runs(cell)]
    needs = f"{FEWEST_GAPS_FOR_P99} gaps between tokens"
    if _first(lacking, "pooled_p99_ms"):
        yield f"A p99 with a * is of all runs together, since one run has under {needs}"
    if lacking and (in_full or not _first(cells, "pooled_p99_ms")):
        yield f"A p99 with an interval needs {needs} in each run; raise --run-seconds"


def _over_a_ceiling(cells: list[CellSummary]) -> Iterator[str]:
    if any((fact(cell, "decoding.ceiling_share") or 0) > 1 for cell in cells):
        yield (
            "Decoding can exceed its ceiling where the weights fit in the caches, or the machine "
            "was busy while that was measured"
        )
    if any((fact(cell, "prompt.ceiling_share") or 0) > 1 for cell in cells):
        yield "The prompt can exceed its ceiling where an engine's kernels beat the measured one"


def _ceilings(cells: list[CellSummary]) -> Iterator[str]:
    if cell := _first(cells, "decoding.ceiling"):
        bandwidth = fact(cell, "decoding.ceiling")
        yield (
            f"Decoding's ceiling: {number(bandwidth.bytes_per_s / 1e9)} GB/s, by "
            f"{bandwidth.kernel}, measured on {bandwidth.measured[:10]}"
        )
    if cell := _first(cells, "prompt.ceiling"):
        peak = fact(cell, "prompt.ceiling")
        arithmetic = f", in {peak.arithmetic} arithmetic" if peak.arithmetic else ""
        yield (
            f"The prompt's ceiling: {number(peak.flop_per_s / 1e9)} GFLOP/s, a {peak.kernel} in "
            f"{peak.library}{arithmetic}, measured on {peak.measured[:10]}"
        )


def _method(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[str]:
    if counts := list(filter(None, (fact(cell, "agreement.positions") for cell in cells))):
        steps = f"{min(counts):,}" if len(set(counts)) == 1 else f"at least {min(counts):,}"
        yield f"Top-1, KL and perplexity are over {steps} steps, with the same tokens for all"
    if apart := [cell for cell in cells if fact(cell, "engine.logits_from_timed_path") is False]:
        yield (
            f"The timed loop of {_names(apart, labels)} gives only tokens, which are checked. The "
            "logits come from a separate loop"
        )


def notes(cells: list[CellSummary], labels: dict[str, str], *, in_full: bool) -> Iterator[str]:
    measured = [cell for cell in cells if cell.status == Status.OK]
    yield from _cut(cells)
    yield from _texts(cells, labels, in_full)
    yield from _p99(measured, in_full)
    yield from _over_a_ceiling(measured)
    if in_full:
        yield from _ceilings(measured)
        yield from _method(measured, labels)
