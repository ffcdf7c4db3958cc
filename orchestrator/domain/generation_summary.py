"""What summary.json says of a cell that generates text. Add fields, and never change one."""

from orchestrator.domain.generation import Agreement, GenerationReadBack, GenerationReference
from orchestrator.domain.records import Bandwidth, Peak
from orchestrator.domain.work import Frozen


class DecodingRate(Frozen):
    """How fast the steps after the first read from memory, in all instances together."""

    # The bytes of the key-value cache that one instance reads in a step, at the mean context.
    step_cache_bytes: float
    bytes_per_s: float
    ceiling: Bandwidth | None = None
    ceiling_share: float | None = None


class PromptRate(Frozen):
    """How fast the prompts are computed, in all instances together."""

    flop_per_s: float
    ceiling: Peak | None = None
    ceiling_share: float | None = None


class GenerationSummary(Frozen):
    model: GenerationReference | None = None
    engine: GenerationReadBack | None = None
    agreement: Agreement | None = None
    # The number of gaps between tokens in all runs, and the 99th percentile of them all. That
    # figure has no interval, but it needs fewer tokens than the p99 of each single run does.
    gaps: int = 0
    pooled_p99_ms: float | None = None
    decoding: DecodingRate | None = None
    prompt: PromptRate | None = None
