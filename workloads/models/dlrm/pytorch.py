"""DLRM as a PyTorch module."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.models.dlrm import table_rows
from workloads.models.spec import Spec
from workloads.pytorch.network import Network


def _perceptron(widths: Sequence[int]) -> nn.Sequential:
    """Dense layers, each followed by a ReLU."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
    return layers


class Lookup(nn.ModuleList):
    """The tables. It returns the bottom's output and then one row of each, for every record."""

    def forward(self, bottom: Tensor, indices: Tensor) -> Tensor:
        rows = [table(indices[:, column]) for column, table in enumerate(self)]
        return torch.stack([bottom, *rows], dim=1)


class Interaction(nn.Module):
    """The dot product of every pair of vectors, in the order of the lower triangle."""

    def __init__(self, vectors: int) -> None:
        super().__init__()
        later, earlier = torch.tril_indices(vectors, vectors, offset=-1)
        self.register_buffer("pairs", later * vectors + earlier, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.bmm(vectors, vectors.transpose(1, 2)).flatten(1)[:, self.pairs]


class Dlrm(Network):
    inputs = ("dense", "indices")
    outputs = ("logits",)

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        config, rows = spec.config, table_rows(spec)
        width, vectors = config["bottom"][-1], len(rows) + 1
        self.bottom = _perceptron([config["dense_inputs"], *config["bottom"]])
        # Memory that is never written costs nothing, and the fixture's weights replace it.
        self.lookup: nn.Module = Lookup(
            nn.Embedding.from_pretrained(torch.empty(count, width), freeze=False, sparse=True)
            for count in rows
        )
        self.interaction: nn.Module = Interaction(vectors)
        # The sigmoid is part of the loss.
        self.top = _perceptron([width + vectors * (vectors - 1) // 2, *config["top"]])[:-1]
        self.tables = {f"lookup.{n}.weight": ("indices", n) for n in range(len(rows))}
        self.faulty_layer = f"lookup.{rows.index(max(rows))}"

    def forward(self, dense: Tensor, indices: Tensor) -> tuple[Tensor]:
        bottom = self.bottom(dense)
        products = self.interaction(self.lookup(bottom, indices))
        return (self.top(torch.cat([bottom, products], dim=1)),)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs[0], batch["clicks"])

    def adjust_seeded_weights(self) -> None:
        self.bottom[0].weight.mul_(0.2)
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                weight.mul_(0.1)
            elif name.startswith("top"):
                weight.mul_(2**0.5)


def build(spec: Spec) -> Network:
    return Dlrm(spec)
