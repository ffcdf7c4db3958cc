"""DLRM as a PyTorch module."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.models.dlrm import table_rows
from workloads.models.dlrm.interaction import FastInteraction, Interaction
from workloads.models.dlrm.lookup import JoinedLookup, Lookup
from workloads.models.spec import Spec
from workloads.pytorch.network import Network


def _perceptron(widths: Sequence[int]) -> nn.Sequential:
    """Dense layers, each followed by a ReLU."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
    return layers


class Dlrm(Network):
    inputs = ("dense", "indices")
    outputs = ("logits",)

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        config, rows = spec.config, table_rows(spec)
        width, vectors = config["bottom"][-1], len(rows) + 1
        self.bottom = _perceptron([config["dense_inputs"], *config["bottom"]])
        # Inductor does not fuse a sparse table's lookup, and inference needs no gradients.
        self.lookup: nn.Module = Lookup.uninitialised(rows, width, sparse=spec.training)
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
        """Rows keep a length of about 1, at which a wrong lookup changes a logit by half.

        The other scales are small enough for SGD to be stable at the published rate of 1.
        """
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                # Large biases would make the logits of all records alike.
                weight.mul_(0.1)
            elif name.startswith("bottom"):
                # This gives the bottom's output about the length of a row, so that it drowns none.
                weight.mul_(0.585)
            elif name.startswith("top"):
                # With much less, fp32 would round a row's update away at a batch of 32,768.
                weight.mul_(1.2)

    def rewrite(self) -> None:
        self.interaction = FastInteraction(len(self.tables) + 1).train(self.training)
        if not self.training:
            self.lookup = JoinedLookup(self.lookup).eval()


def build(spec: Spec) -> Network:
    return Dlrm(spec)
