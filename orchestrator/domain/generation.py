"""What a result records of text generation, beyond what it records of any task."""

from typing import Annotated

from pydantic import Field

from orchestrator.domain.work import Frozen

# One short line of printable ASCII, since reports show a worker's words as they are.
_Label = Annotated[str, Field(pattern=r"^[ -~]{1,200}$")]


class GenerationReadBack(Frozen):
    """How an engine holds its weights and its key-value cache, as it says itself."""

    # The engine's own name for the format of most weights, such as Q8_0.
    weight_format: _Label
    # All bytes of weights, scales included, over the number of parameters.
    bits_per_weight: float = Field(gt=0, le=256)
    # The bytes of weights that one decoding step reads. A table that is only looked up is left out.
    step_weight_bytes: int = Field(ge=0, lt=2**63)
    # fp32, bf16, fp16 or int8.
    cache_precision: _Label
    # False if the engine's loop gives only tokens, so that its logits came from a separate loop.
    logits_from_timed_path: bool = True
    # A sentence on what it computes more roughly than its precision, which explains a failed check.
    approximation: str | None = None


class GenerationReference(Frozen):
    """What the fixture maker found out about a model that generates text."""

    parameters: int
    # The decoder's layers, and how many it has when it is not cut.
    layers: int
    full_layers: int
    vocabulary: int
    encoder_decoder: bool
    # The FLOPs of one prompt up to its first token, and of one later step of one sequence.
    prompt_flop: float
    step_flop: float
    # The keys and values that the decoder caches for each token, over all layers.
    cache_values_per_token: int
    # The steps at which logits are compared.
    steps: list[int]
    # Whether the reference chose its continuation itself. If it streams its layers, that would take
    # too long, and it scores seeded tokens instead.
    chose_tokens: bool
    # Its continuation of the first prompt of input a, if the model has a tokenizer.
    text: str | None = None


class Agreement(Frozen):
    """How one run's tokens and logits compare with the reference's."""

    # Whether the timed passes chose the reference's own tokens. None if it chose none.
    same_tokens: bool | None = None
    # Otherwise the first step, counted from 0, at which they part.
    first_difference: int | None = None
    # The start of the continuation of the first prompt: as ids, and as text if it can be decoded.
    tokens: list[int] = []
    text: str | None = None
    # The next three are over `positions` steps at which engine and reference got the same tokens.
    # The share of them at which both rank the same token first.
    top1_agreement: float | None = None
    # The mean KL divergence of the engine's distribution from the reference's, in nats.
    kl_divergence: float | None = None
    # The engine's perplexity of those tokens over the reference's.
    perplexity_ratio: float | None = None
    positions: int = 0
