"""A generating cell's agreement with the reference, and its shares of the two ceilings."""

from collections.abc import Callable, Sequence
from statistics import median

from orchestrator.analysis import tokens
from orchestrator.analysis.quality import wilson_interval
from orchestrator.domain.generation import Agreement, GenerationReadBack, GenerationReference
from orchestrator.domain.generation_summary import DecodingRate, GenerationSummary, PromptRate
from orchestrator.domain.quality import FEWEST_SAMPLES, Quality, QualityFigure
from orchestrator.domain.records import Setup
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case

_BYTES_PER_VALUE = {"fp32": 4, "bf16": 2, "fp16": 2, "int8": 1}
_OF_LOGITS = {"top1_agreement", "kl_divergence", "perplexity_ratio", "positions"}


def _agreement(runs: Sequence[Run]) -> Agreement | None:
    """Joins the worst tokens of any run with the logits of the run that compared the most."""
    agreements = [run.generation for run in runs if run.generation]
    if not agreements:
        return None
    differing = [agreement for agreement in agreements if agreement.same_tokens is False]
    worst = min(differing, key=lambda one: one.first_difference or 0, default=agreements[0])
    fullest = max(agreements, key=lambda one: one.positions)
    return worst.model_copy(update=fullest.model_dump(include=_OF_LOGITS))


def _median(seconds_of: Callable[[Run], float | None], runs: Sequence[Run]) -> float | None:
    seconds = list(filter(None, map(seconds_of, runs)))
    return median(seconds) if seconds else None


def _cached_tokens(case: Case) -> float:
    """How many tokens' keys and values a step must read, on average over a pass.

    A prompt counts once, since its beams can share it. An encoder-decoder model reads as much for
    a token of its prompt, in cross-attention, as for one that it has generated.
    """
    prompt, new, beams = (case.value_of(name) for name in ("prompt_tokens", "new_tokens", "beams"))
    return float(case.batch * (prompt + beams * new / 2))


def _decoding(
    case: Case, model: GenerationReference, engine: GenerationReadBack, step_s: float, setup: Setup
) -> DecodingRate | None:
    if not (value_bytes := _BYTES_PER_VALUE.get(engine.cache_precision)):
        return None
    cache_bytes = _cached_tokens(case) * model.cache_values_per_token * value_bytes
    bytes_per_s = case.instances * (engine.step_weight_bytes + cache_bytes) / step_s
    return DecodingRate(
        step_cache_bytes=cache_bytes,
        bytes_per_s=bytes_per_s,
        ceiling=setup.bandwidth,
        ceiling_share=bytes_per_s / setup.bandwidth.bytes_per_s if setup.bandwidth else None,
    )


def _prompt(case: Case, model: GenerationReference, first_s: float, setup: Setup) -> PromptRate:
    flop_per_s = case.instances * case.batch * model.prompt_flop / first_s
    peak = setup.peaks[0] if setup.peaks else None
    share = flop_per_s / peak.flop_per_s if peak else None
    return PromptRate(flop_per_s=flop_per_s, ceiling=peak, ceiling_share=share)


def summarize_generation(
    case: Case,
    model: GenerationReference | None,
    setup: Setup,
    runs: Sequence[Run],
    timed: Sequence[Run],
) -> GenerationSummary | None:
    """None for a cell that generates no text.

    `runs` are all of the cell's runs. `timed` are those that its figures come from, so there are
    none if it failed.
    """
    engine = next(filter(None, (run.read_back and run.read_back.generation for run in runs)), None)
    if not model and not engine:
        return None
    step_s, first_s = _median(tokens.median_gap_s, timed), _median(tokens.first_token_s, timed)
    p99_s = tokens.p99_gap_s(*timed)
    decoding = (
        _decoding(case, model, engine, step_s, setup) if model and engine and step_s else None
    )
    return GenerationSummary(
        model=model,
        engine=engine,
        agreement=_agreement(runs),
        gaps=len(tokens.gaps(*timed)),
        pooled_p99_ms=p99_s and 1000 * p99_s,
        decoding=decoding,
        prompt=_prompt(case, model, first_s, setup) if model and first_s else None,
    )


def token_quality(generation: GenerationSummary | None) -> Quality | None:
    """The top-1 agreement as a quality, in which each compared position is a sample."""
    agreement = generation.agreement if generation else None
    if not agreement or agreement.top1_agreement is None or not agreement.positions:
        return None
    figure = QualityFigure(
        measure="top1_agreement",
        output="next token",
        value=agreement.top1_agreement,
        ci95=wilson_interval(agreement.top1_agreement, agreement.positions),
        samples=agreement.positions,
    )
    return Quality(**dict(figure), figures=[figure], too_few=figure.samples < FEWEST_SAMPLES)
