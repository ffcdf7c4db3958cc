"""Generation's part of a report: its metrics, the weights, the text and the two ceilings."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from orchestrator.analysis import tokens
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Block, Columns, Table, fitted, without_empty
from orchestrator.report.figures import NONE, number
from orchestrator.report.quality_section import share
from orchestrator.report.task_report import TaskReport, Timings
from orchestrator.report.text import shortened
from orchestrator.tasks.generation import report_notes
from orchestrator.tasks.generation.metrics import (
    PEAK_MEMORY,
    TIME_PER_TOKEN,
    TIME_PER_TOKEN_P99,
    TIME_TO_FIRST_TOKEN,
    TOKENS_PER_S,
)
from orchestrator.tasks.generation.report_values import fact, has_p99_of_runs

_LONGEST_FORMAT = 16
# Each column of summary.csv, and where a cell's `generation` has its value.
_CSV_COLUMNS = {
    "weight_format": "engine.weight_format",
    "bits_per_weight": "engine.bits_per_weight",
    "cache_precision": "engine.cache_precision",
    "layers": "model.layers",
    "full_layers": "model.full_layers",
    "same_tokens": "agreement.same_tokens",
    "first_difference": "agreement.first_difference",
    "kl_divergence": "agreement.kl_divergence",
    "perplexity_ratio": "agreement.perplexity_ratio",
    "text": "agreement.text",
    "pooled_p99_ms": "pooled_p99_ms",
    "decoding_bytes_per_s": "decoding.bytes_per_s",
    "decoding_ceiling_share": "decoding.ceiling_share",
    "prompt_flop_per_s": "prompt.flop_per_s",
    "prompt_ceiling_share": "prompt.ceiling_share",
}


def _medians(cells: list[CellSummary], metric: str) -> list[str]:
    return [number(cell.judged_by(metric).figure.median) for cell in cells]


def _p99(cell: CellSummary) -> str:
    if has_p99_of_runs(cell):
        return number(cell.metrics[TIME_PER_TOKEN_P99.name].median)
    pooled = fact(cell, "pooled_p99_ms")
    return f"{number(pooled)}*" if pooled else NONE


def _column(cells: list[CellSummary], path: str, form: str) -> list[str]:
    values = (fact(cell, path) for cell in cells)
    return [NONE if value is None else format(value, form) for value in values]


def _billions(cells: list[CellSummary], path: str) -> list[str]:
    return [number((value := fact(cell, path)) and value / 1e9) for cell in cells]


def _agreement_columns(cells: list[CellSummary]) -> Columns:
    return {
        "top-1": [share(fact(cell, "agreement.top1_agreement")) for cell in cells],
        "KL": _column(cells, "agreement.kl_divergence", ".2g"),
        "perplexity": _column(cells, "agreement.perplexity_ratio", ".3f"),
    }


def _engine_columns(cells: list[CellSummary], labels: dict[str, str]) -> Columns:
    return {
        "contender": [labels[cell.id] for cell in cells],
        "weights": _column(cells, "engine.weight_format", ""),
        "bits": _column(cells, "engine.bits_per_weight", ".3g"),
        "cache": _column(cells, "engine.cache_precision", ""),
        **_agreement_columns(cells),
        "decoding GB/s": _billions(cells, "decoding.bytes_per_s"),
        "of bandwidth": _column(cells, "decoding.ceiling_share", ".0%"),
        "prompt GFLOP/s": _billions(cells, "prompt.flop_per_s"),
        "of FLOP/s": _column(cells, "prompt.ceiling_share", ".0%"),
    }


def _for_one_screen(columns: Columns, cells: list[CellSummary]) -> Columns:
    left_out = {"decoding GB/s", "prompt GFLOP/s"}
    if cells[0].precision.startswith("fp32"):
        # A cell that has passed the check in fp32 differs from the reference only by rounding.
        left_out |= set(_agreement_columns(cells))
    brief = {header: texts for header, texts in columns.items() if header not in left_out}
    brief["weights"] = [shortened(text, _LONGEST_FORMAT) for text in brief["weights"]]
    brief["peak RAM MB"] = _medians(cells, PEAK_MEMORY.name)
    return fitted(without_empty(brief), ("perplexity", "peak RAM MB", "cache", "KL"))


def _gaps(run: Run) -> list[float]:
    return list(map(float, tokens.gaps(run)))


class GenerationReport(TaskReport):
    pass_name = "request"
    main_metrics = (TIME_TO_FIRST_TOKEN.name, TOKENS_PER_S.name)
    answer_metrics = (TIME_TO_FIRST_TOKEN.name, TIME_PER_TOKEN.name)
    timings = Timings("token", "tokens", _gaps)
    explains_quality = True
    advises_explain = False
    legend: ClassVar[Mapping[str, str]] = {
        "ms/token": "The median time between two tokens of one sequence. Less is better.",
        "first token ms": "The time from the start of a request to its first token.",
        "p99": "The time in ms within which 99% of the tokens followed the one before. With a *, "
        "it is of all runs together, since one run has too few tokens.",
        "tokens/s": "The new tokens of all sequences, over the time of the whole request, which "
        "includes the prompt.",
        "request ms": "The median time of one whole generation, with its prompt.",
        "output error": "The relative L2 distance between the engine's logits and the reference's, "
        "given the same tokens.",
        "weights": "The engine's own name for the format of most weights.",
        "bits": "The true bits per weight, with scales and with any layers that are kept wider.",
        "cache": "The precision of the key-value cache.",
        "top-1": "The share of the compared steps at which the engine and the reference, given the "
        "same tokens, rank the same next token first.",
        "KL": "The mean KL divergence of the engine's distribution from the reference's, in nats.",
        "perplexity": "The engine's perplexity of the same tokens over the reference's.",
        "decoding GB/s": "The bytes of weights and cache that a step must read, over its time.",
        "of bandwidth": "Decoding GB/s as a share of this machine's measured memory bandwidth.",
        "prompt GFLOP/s": "The arithmetic of the prompts, over the time to the first token.",
        "of FLOP/s": "Prompt GFLOP/s as a share of the most that this machine reached on one large "
        "matrix multiplication or convolution.",
    }
    brief_legend = (
        "The leader's lead (with its 95% interval) and p99 (in ms) are of the time per token. "
        '"Of bandwidth" is the share of the memory bandwidth that decoding reaches, and '
        '"of FLOP/s" is the share of the peak arithmetic that the prompt reaches. --verbose '
        "explains every column and adds more."
    )

    def cost_unit(self, cell: CellSummary) -> tuple[str, float]:
        return "token", cell.value_of("new_tokens")

    def main_columns(self, cells: list[CellSummary]) -> Columns:
        return {
            "p99": list(map(_p99, cells)),
            "first token ms": _medians(cells, TIME_TO_FIRST_TOKEN.name),
            "tokens/s": _medians(cells, TOKENS_PER_S.name),
        }

    def ranking_columns(self, cells: list[CellSummary]) -> Columns:
        return {
            "first token ms": _medians(cells, TIME_TO_FIRST_TOKEN.name),
            "bits": _column(cells, "engine.bits_per_weight", ".3g"),
            **_agreement_columns(cells),
        }

    def case_tables(
        self, cells: list[CellSummary], labels: dict[str, str], *, in_full: bool
    ) -> Iterator[Block]:
        if known := [cell for cell in cells if fact(cell, "engine")]:
            columns = _engine_columns(known, labels)
            shown = without_empty(columns) if in_full else _for_one_screen(columns, known)
            yield Table.of(shown, ("contender", "weights", "cache"))

    def case_notes(
        self, cells: list[CellSummary], labels: dict[str, str], *, in_full: bool
    ) -> Iterator[str]:
        return report_notes.notes(cells, labels, in_full=in_full)

    def divergence(self, cell: CellSummary) -> float | None:
        divergence: float | None = fact(cell, "agreement.kl_divergence")
        return divergence

    def csv_columns(self, cell: CellSummary) -> dict[str, Any]:
        sizes = {name: cell.value_of(name) for name in ("prompt_tokens", "new_tokens", "beams")}
        return sizes | {column: fact(cell, path) for column, path in _CSV_COLUMNS.items()}


REPORT = GenerationReport()
