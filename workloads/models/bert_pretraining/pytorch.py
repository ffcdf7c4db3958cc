"""Transformers' BertForPreTraining, with only the masked positions projected to the vocabulary."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import BertConfig, BertForPreTraining
from transformers.initialization import no_init_weights

from workloads.harness.tensors import Tensors
from workloads.models.bert_pretraining import NO_LABEL
from workloads.models.spec import Spec
from workloads.pytorch import unpadding
from workloads.pytorch.network import Network
from workloads.pytorch.unpadding import Layout

# Attention concentrates on a few tokens. Both sublayers add little to their input, or else all the
# tokens of a row would be alike after 24 layers.
_GAINS = {"query.weight": 1.2, "key.weight": 1.2, "output.dense.weight": 0.4}


def _at(states: Tensor, positions: Tensor) -> Tensor:
    return states.gather(1, positions[..., None].expand(-1, -1, states.shape[-1]))


def _layer(layer: Any, x: Tensor, layout: Layout, source: Tensor, source_layout: Layout) -> Tensor:
    """What a BertLayer makes of the tokens `x`, which attend to the tokens `source`."""
    attention = layer.attention.self
    attended = unpadding.attention(
        *(attention.query(x), attention.key(source), attention.value(source)),
        layouts=(layout, source_layout),
        heads=attention.num_attention_heads,
        dropout=attention.dropout.p if layer.training else 0.0,
    )
    return layer.feed_forward_chunk(layer.attention.output(attended, x))


class BertPretraining(Network):
    inputs = ("input_ids", "token_type_ids", "attention_mask", "masked_positions")

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        with no_init_weights():
            whole = BertForPreTraining(BertConfig(**spec.config, attn_implementation="sdpa"))
        whole.tie_weights()
        self.bert, self.cls = whole.bert, whole.cls
        self._is_rewritten = False

    def forward(
        self, ids: Tensor, types: Tensor, mask: Tensor, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logits of the masked tokens, and those of the next sentence."""
        encode = self._encoded_sparingly if self._is_rewritten else self._encoded
        return self.cls(*encode(ids, types, mask.bool(), positions))

    def _encoded(
        self, ids: Tensor, types: Tensor, is_real: Tensor, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        # Transformers takes a mask with four axes as it is. It would search one with two for
        # padding, which makes the host wait for a GPU.
        encoded = self.bert(ids, attention_mask=is_real[:, None, None], token_type_ids=types)
        return _at(encoded.last_hidden_state, positions), encoded.pooler_output

    def _encoded_sparingly(
        self, ids: Tensor, types: Tensor, is_real: Tensor, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Skips the padding, and in the last layer every token that neither head reads."""
        *earlier, last = self.bert.encoder.layer
        layout = Layout.unpadded(is_real)
        x = layout.packed(self.bert.embeddings(ids, types))
        for layer in earlier:
            x = _layer(layer, x, layout, x, layout)
        # The pooler reads position 0.
        read = functional.pad(positions, (1, 0))
        whole_rows = Layout(torch.ones_like(read, dtype=torch.bool))
        x = _layer(last, _at(layout.padded(x), read), whole_rows, x, layout)
        return x[:, 1:], self.bert.pooler(x)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        token_logits, sentence_logits = outputs
        labels = batch["masked_labels"].flatten()
        of_tokens = functional.cross_entropy(
            token_logits.flatten(0, 1), labels, ignore_index=NO_LABEL
        )
        return of_tokens + functional.cross_entropy(sentence_logits, batch["next_sentence_labels"])

    def adjust_seeded_weights(self) -> None:
        for name, weight in self.bert.encoder.named_parameters():
            for ending, gain in _GAINS.items():
                if name.endswith(ending):
                    weight *= gain

    def rewrite(self) -> None:
        self._is_rewritten = True

    def counts(self, batch: Tensors) -> dict[str, float]:
        return {
            "tokens without padding": float(batch["attention_mask"].sum(axis=1).mean()),
            "masked tokens": float((batch["masked_labels"] != NO_LABEL).sum(axis=1).mean()),
        }


def build(spec: Spec) -> Network:
    return BertPretraining(spec)
