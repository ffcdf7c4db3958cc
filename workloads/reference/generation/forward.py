"""One forward pass over prompts and their continuations, without a cache."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from workloads.reference.generation import anatomy
from workloads.reference.subject import RefusalError

# Rows are run in groups, and logits are made in chunks, so that no tensor has more values.
_MOST_ACTIVATIONS = 2**26
_MOST_LOGITS = 2**23
# Eager attention holds a score for each head and each pair of positions. If one row alone has more
# scores than this, PyTorch's fused attention runs instead, which does not.
_MOST_SCORES = 2**28


def rows_at_once(model: Any, length: int) -> int:
    """How many sequences of this length one pass may take."""
    width = model.get_input_embeddings().weight.shape[1]
    return max(1, _MOST_ACTIVATIONS // (length * max(anatomy.heads(model) * length, 4 * width)))


def bound_attention(model: Any, length: int) -> None:
    """Leaves eager attention for sequences so long that it would run out of memory."""
    # The fused kernel cannot cap its scores.
    caps_scores = getattr(anatomy.decoder_config(model), "attn_logit_softcapping", None)
    if anatomy.heads(model) * length**2 > _MOST_SCORES and model._supports_sdpa and not caps_scores:
        model.set_attn_implementation("sdpa")


def decoder_start(model: Any, rows: int) -> torch.Tensor:
    return torch.full((rows, 1), model.config.decoder_start_token_id)


@contextmanager
def _run_once(
    stack: torch.nn.Module, narrow: Callable[[torch.Tensor], torch.Tensor]
) -> Iterator[None]:
    """Makes an encoder or decoder compute its result once, and give a part of it at each call."""
    compute = stack.forward
    results: list[Any] = []

    def forward(*args: Any, **kwargs: Any) -> Any:
        if not results:
            results.append(compute(*args, **kwargs))
        (whole,) = results
        return type(whole)(**{**whole, "last_hidden_state": narrow(whole.last_hidden_state)})

    stack.forward = forward
    try:
        yield
    finally:
        del stack.forward


def _chunks(
    model: Any, prompts: torch.Tensor, tokens: torch.Tensor, steps: Sequence[int]
) -> Iterator[tuple[list[int], torch.Tensor]]:
    """Calls the whole model for each chunk, since some scale or cap their logits themselves."""
    if model.config.is_encoder_decoder:
        so_far = torch.cat([decoder_start(model, len(prompts)), tokens[:, :-1]], dim=1)
        inputs, first_position = {"input_ids": prompts, "decoder_input_ids": so_far}, 0
    else:
        inputs = {"input_ids": torch.cat([prompts, tokens[:, :-1]], dim=1)}
        first_position = prompts.shape[1] - 1
    # Without a mask, some models would take a token that equals their padding for padding.
    inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
    size = max(1, _MOST_LOGITS // (len(prompts) * anatomy.vocabulary(model)))
    positions: list[int] = []
    with ExitStack() as stack:
        stack.enter_context(_run_once(model.get_decoder(), lambda states: states[:, positions]))
        if model.config.is_encoder_decoder:
            stack.enter_context(_run_once(model.get_encoder(), lambda states: states))
        for start in range(0, len(steps), size):
            chunk = list(steps[start : start + size])
            positions[:] = [first_position + step for step in chunk]
            logits = model(**inputs, use_cache=False).logits
            if logits.shape[:2] != (len(prompts), len(chunk)):
                raise RefusalError(
                    f"Fairlap cannot find the decoder of a {type(model).__name__}, so it cannot "
                    "check its tokens. Choose a model of another architecture"
                )
            yield chunk, logits


def logits(
    model: Any, prompts: torch.Tensor, tokens: torch.Tensor, steps: Sequence[int]
) -> Iterator[tuple[slice, list[int], torch.Tensor]]:
    """Yields some rows, some of `steps`, and the logits from which those tokens would be chosen."""
    group = rows_at_once(model, prompts.shape[1] + tokens.shape[1])
    for start in range(0, len(prompts), group):
        rows = slice(start, start + group)
        for chunk, values in _chunks(model, prompts[rows], tokens[rows], steps):
            yield rows, chunk, values


@contextmanager
def without(attention: torch.nn.Module) -> Iterator[None]:
    """Makes an attention give zeros, as a planted fault."""

    def zeros(_module: torch.nn.Module, _inputs: Any, output: Any) -> Any:
        if isinstance(output, tuple):
            return (torch.zeros_like(output[0]), *output[1:])
        return torch.zeros_like(output)

    with attention.register_forward_hook(zeros):
        yield
