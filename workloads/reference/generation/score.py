"""Scores the tokens that an engine chose, which are in out/tokens.safetensors."""

import json
import sys

import numpy as np

from workloads.harness import program, tensors
from workloads.harness.channel import Channel, folder
from workloads.harness.tensors import Tensors
from workloads.reference.subject import Request


def scores(request: Request, chosen: Tensors) -> Tensors:
    """`chosen` has the tokens of the checked rows, for input a, input b or both."""
    from workloads.reference.generation import checkpoint, forward, scoring, tokenizing

    inputs = [tensors.read(folder("fixture") / f"inputs-{which}.safetensors") for which in chosen]
    prompts = np.concatenate([each["input_ids"][request.rows] for each in inputs])
    tokens = np.concatenate(list(chosen.values()))
    loaded = checkpoint.load(folder("model"), request)
    forward.bound_attention(loaded.model, prompts.shape[1] + tokens.shape[1])
    dtype = scoring.widest_type(loaded, request.arithmetic, prompts.size + tokens.size)
    with scoring.computing_in(loaded.model, dtype):
        scored = scoring.score(loaded.model, prompts, tokens, int(request.parameters["beams"]))
    result = {
        f"{which}.{name}": values
        for name in scoring.SCORES
        for which, values in zip(chosen, np.split(scored[name], len(chosen)), strict=True)
    }
    tokenizer, _ = tokenizing.load(folder("model"), request)
    if "a" in chosen and tokenizer is not None:
        text = tokenizing.decoded(tokenizer, chosen["a"][0])
        result["a.text"] = np.frombuffer(text.encode(), np.uint8)
    return result


def _score(channel: Channel) -> None:
    out = folder("out")
    request = Request(**json.loads((out / "request.json").read_text(encoding="utf-8")))
    chosen = tensors.read(out / "tokens.safetensors")
    tensors.write(out / "scores.safetensors", scores(request, chosen))
    channel.reply("scored")


if __name__ == "__main__":
    sys.exit(program.run(_score))
