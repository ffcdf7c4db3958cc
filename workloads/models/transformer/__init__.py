"""The encoder and decoder of "Attention Is All You Need", given the whole target at once.

Both embeddings and the output share one table. The sentences of a pair have one length.
"""

from typing import Any

from workloads.models.blocks import MASK, Blocks
from workloads.models.blueprint import Blueprint, Sizes
from workloads.models.layers import Dense, Embed

_TABLE = "embedding.weight"
_ATTENTION = ("query", "key", "value", "output", "norm")
_FEED_FORWARD = ("hidden", "output", "norm")


def blueprint(config: dict[str, Any], sizes: Sizes) -> Blueprint:
    model = Blueprint(["input_ids", "decoder_input_ids", MASK])
    width, tokens = config["width"], config["tokens"]
    rate = config["dropout"] if sizes.training else 0.0
    blocks = Blocks(model, width, width // 64, 4 * width, "relu", 1e-6, rate)

    def stack(side: str, ids: str, memory: str | None) -> str:
        embedding = Embed(side, (ids,), _TABLE, tokens, width, sizes.sequence_length)
        x = blocks.dropout(model.add(embedding))
        for prefix in (f"{side}.{index}" for index in range(config["layers"])):
            x = blocks.attended([f"{prefix}.self.{n}" for n in _ATTENTION], x, x, bool(memory))
            if memory:
                x = blocks.attended([f"{prefix}.cross.{n}" for n in _ATTENTION], x, memory)
            x = blocks.fed_forward([f"{prefix}.feed_forward.{n}" for n in _FEED_FORWARD], x)
        return x

    x = stack("decoder", "decoder_input_ids", stack("encoder", "input_ids", None))
    model.outputs = {"logits": model.add(Dense("output", (x,), width, tokens, tied=_TABLE))}
    model.fault = "decoder.0.cross.output"
    return model


def canonical_name(name: str) -> str | None:
    return name
