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
    model = Blueprint([*ids, MASK])
    dropout = 0.1 if sizes.training else 0.0
    blocks = Blocks(model, width, width // 64, 4 * width, "gelu", 1e-12, dropout)
    words, positions, types = (
        f"embeddings.{name}_embeddings.weight" for name in ("word", "position", "token_type")
    )
    tables = positions, _POSITIONS, None if distilled else types
    x = model.add(Embed("embeddings", ids, words, _TOKENS, width, length, *tables))
    x = blocks.dropout(blocks.norm("embeddings.LayerNorm", x))
    for index in range(config["layers"]):
        prefix = f"{'transformer' if distilled else 'encoder'}.layer.{index}"
        names = [f"{prefix}.{name}" for name in (_DISTILLED if distilled else _BERT)]
        model.fault = model.fault or names[3]
        if distilled:
            # DistilBERT has no dropout after its attention.
            x = blocks.norm(names[4], x, blocks.attention(names, x, x))
        else:
            x = blocks.attended(names, x, x)
        x = blocks.fed_forward(names[5:], x)
    model.outputs = {"last_hidden_state": x}
    if sizes.training or not distilled:
        name, activation = ("pre_classifier", "relu") if distilled else ("pooler.dense", "tanh")
        x = model.add(Dense(name, (model.add(First("first", (x,))),), width, width, activation))
        model.outputs["pooler_output"] = x
    if sizes.training:
        head = Dense("classifier", (blocks.dropout(x),), width, config["classes"])
        model.outputs = {"logits": model.add(head)}
    return model


def canonical_name(name: str) -> str | None:
    """Fairlap's name for a saved tensor, or None if it is not part of the encoder.

    The heads that training needs always get seeded weights.
    """
    name = re.sub(r"^(distil)?bert\.", "", name)
    name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
    is_encoder = name.startswith(("embeddings.", "encoder.", "transformer.", "pooler."))
    return name if is_encoder and not name.endswith("position_ids") else None
