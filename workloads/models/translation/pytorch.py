"""MLPerf's Transformer for training, in which the decoder is given the whole target at once.

Neither torch.nn.Transformer nor Pegasus can have biases in its feed-forward layers and none in its
attention, so the layers are written out.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.harness.tensors import Tensors
from workloads.models import translation
from workloads.models.spec import Spec
from workloads.models.translation import training
from workloads.models.translation.training import DROPOUT, PADDING
from workloads.pytorch import unpadding
from workloads.pytorch.network import Network
from workloads.pytorch.unpadding import Layout

# The encoder's output, and where its tokens are.
Source = tuple[Tensor, Layout]


def _norm(config: dict[str, Any]) -> nn.LayerNorm:
    return nn.LayerNorm(config["d_model"], config[translation.NORM_EPSILON_KEY])


class Attention(nn.Module):
    def __init__(self, config: dict[str, Any], stack: str, is_causal: bool) -> None:
        super().__init__()
        width = config["d_model"]
        self.heads, self.is_causal = config[f"{stack}_attention_heads"], is_causal
        self.norm, self.dropout = _norm(config), nn.Dropout(DROPOUT)
        self.query, self.key, self.value, self.output = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )

    def forward(self, x: Tensor, layout: Layout, source: Source | None = None) -> Tensor:
        """Without a `source`, the tokens attend to each other."""
        normed = self.norm(x)
        seen, seen_layout = source or (normed, layout)
        attended = unpadding.attention(
            *(self.query(normed), self.key(seen), self.value(seen)),
            layouts=(layout, seen_layout),
            heads=self.heads,
            dropout=self.dropout.p if self.training else 0.0,
            is_causal=self.is_causal,
        )
        return x + self.dropout(self.output(attended))


class FeedForward(nn.Module):
    def __init__(self, config: dict[str, Any], stack: str) -> None:
        super().__init__()
        width, hidden = config["d_model"], config[f"{stack}_ffn_dim"]
        self.norm, self.dropout = _norm(config), nn.Dropout(DROPOUT)
        self.hidden, self.output = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.dropout(self.hidden(self.norm(x)).relu())
        return x + self.dropout(self.output(hidden))


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any], stack: str) -> None:
        super().__init__()
        is_decoder = stack == "decoder"
        self.attention = Attention(config, stack, is_causal=is_decoder)
        self.cross_attention = Attention(config, stack, is_causal=False) if is_decoder else None
        self.feed_forward = FeedForward(config, stack)

    def forward(self, x: Tensor, layout: Layout, source: Source | None) -> Tensor:
        x = self.attention(x, layout)
        if self.cross_attention is not None:
            x = self.cross_attention(x, layout, source)
        return self.feed_forward(x)


class Stack(nn.Module):
    """The encoder or the decoder, as `stack` says."""

    def __init__(self, config: dict[str, Any], stack: str) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(config, stack) for _ in range(config[f"{stack}_layers"]))
        self.norm, self.dropout = _norm(config), nn.Dropout(DROPOUT)

    def forward(self, embedded: Tensor, layout: Layout, source: Source | None = None) -> Tensor:
        x = self.dropout(layout.packed(embedded))
        for layer in self.layers:
            x = layer(x, layout, source)
        return self.norm(x)


class Transformer(Network):
    inputs = ("source_ids", "target_ids")

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        config, width = spec.config, spec.config["d_model"]
        with torch.device("meta"):
            self.embedding = nn.Embedding(config["vocab_size"], width)
            self.encoder, self.decoder = Stack(config, "encoder"), Stack(config, "decoder")
        # The weights are about to be replaced, so initialising them would only cost time.
        self.to_empty(device=torch.get_default_device())
        positions = translation.positions(spec.sequence_length, width)
        self.positions = nn.Buffer(torch.tensor(positions, dtype=torch.float32), persistent=False)
        self._is_rewritten = False

    def forward(self, source_ids: Tensor, target_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the target's tokens, and those tokens in the same layout."""
        layout_of = Layout.unpadded if self._is_rewritten else Layout
        source_layout, layout = layout_of(source_ids != PADDING), layout_of(target_ids != PADDING)
        # Each lookup has a gradient as large as the table, so one serves both sentences.
        ids = torch.stack([source_ids, functional.pad(target_ids, (1, -1), value=PADDING)])
        scales = (ids != PADDING)[..., None] * self.embedding.embedding_dim**0.5
        source, shifted_target = (self.embedding(ids) * scales + self.positions).unbind()
        encoded = self.encoder(source, source_layout)
        decoded = self.decoder(shifted_target, layout, (encoded, source_layout))
        return functional.linear(decoded, self.embedding.weight), layout.packed(target_ids)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        logits, labels = outputs
        vocabulary = logits.shape[-1]
        cross_entropy = functional.cross_entropy(
            logits.flatten(0, -2),
            labels.flatten(),
            ignore_index=PADDING,
            label_smoothing=training.uniform_share(vocabulary),
        )
        return cross_entropy - training.target_entropy(vocabulary)

    def rewrite(self) -> None:
        """Skips the padding."""
        self._is_rewritten = True

    def counts(self, batch: Tensors) -> dict[str, float]:
        lengths = (batch["target_ids"] != PADDING).sum(axis=1)
        return {"target tokens without padding": float(lengths.mean())}


def build(spec: Spec) -> Network:
    return Transformer(spec)
