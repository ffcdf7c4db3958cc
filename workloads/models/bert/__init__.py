"""BERT and DistilBERT, with weights under the names that the transformers library gives them.

They train as classifiers of sentences, as when they are fine-tuned.
"""

import re
from typing import Any

from workloads.models.blocks import MASK, Blocks
from workloads.models.blueprint import Blueprint, Sizes
from workloads.models.layers import Dense, Embed, First

_TOKENS, _POSITIONS = 30522, 512
_BERT = (
    *(f"attention.self.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILLED = (
    *(f"attention.{name}_lin" for name in ("q", "k", "v", "out")),
    *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)


def blueprint(config: dict[str, Any], sizes: Sizes) -> Blueprint:
    distilled, width, length = config["distilled"], config["width"], sizes.sequence_length
    ids = ("input_ids",) if distilled else ("input_ids", "token_type_ids")
    made = Blueprint([*ids, MASK])
    blocks = Blocks(made, width, width // 64, 4 * width, "gelu", 1e-12, 0.1 * sizes.training)
    words, positions, types = (
        f"embeddings.{name}_embeddings.weight" for name in ("word", "position", "token_type")
    )
    tables = positions, _POSITIONS, None if distilled else types
    x = made.add(Embed("embeddings", ids, words, _TOKENS, width, length, *tables))
    x = blocks.dropout(blocks.norm("embeddings.LayerNorm", x))
    for index in range(config["layers"]):
        at = f"{'transformer' if distilled else 'encoder'}.layer.{index}"
        names = [f"{at}.{name}" for name in (_DISTILLED if distilled else _BERT)]
        made.fault = made.fault or names[3]
        if distilled:
            # It has no dropout behind its attention.
            x = blocks.norm(names[4], x, blocks.attention(names, x, x))
        else:
            x = blocks.attended(names, x, x)
        x = blocks.fed_forward(names[5:], x)
    made.outputs = {"last_hidden_state": x}
    if sizes.training or not distilled:
        name, activation = ("pre_classifier", "relu") if distilled else ("pooler.dense", "tanh")
        x = made.add(Dense(name, (made.add(First("first", (x,))),), width, width, activation))
        made.outputs["pooler_output"] = x
    if sizes.training:
        head = Dense("classifier", (blocks.dropout(x),), width, config["classes"])
        made.outputs = {"logits": made.add(head)}
    return made


def canonical_name(name: str) -> str | None:
    """None for what is no part of the encoder: heads for training are always seeded."""
    name = re.sub(r"^(distil)?bert\.", "", name)
    name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
    ours = name.startswith(("embeddings.", "encoder.", "transformer.", "pooler."))
    return name if ours and not name.endswith("position_ids") else None
