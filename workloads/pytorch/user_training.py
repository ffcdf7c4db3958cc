"""The user's module with its loss, in the form that the trainer and the reference both train."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.harness import objective
from workloads.harness.objective import LEAST_PROBABILITY, Objective, Term
from workloads.harness.tensors import Tensors
from workloads.pytorch.flat import Flat


def state_of(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """All that a step can change. A tensor that is tied appears under its first name."""
    named = chain(module.named_parameters(), module.named_buffers())
    return ((n, t) for n, t in named if t.layout == torch.strided and t.numel())


def trained_of(module: nn.Module) -> dict[str, nn.Parameter]:
    return {n: p for n, p in module.named_parameters() if p.requires_grad and p.numel()}


def sparse_tables(module: nn.Module) -> dict[str, nn.Module]:
    return {
        name: table
        for name, table in module.named_modules()
        if isinstance(table, nn.Embedding | nn.EmbeddingBag)
        and table.sparse
        and table.weight.requires_grad
    }


def _term(loss: str, term: Term, output: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    if loss == objective.OUTPUT:
        return output.mean()
    labels = batch[term.labels]
    if loss == objective.MSE:
        return functional.mse_loss(output, labels)
    is_binary = loss == objective.BINARY_CROSS_ENTROPY
    if term.is_probability:
        output = output.clamp(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        output = output.logit() if is_binary else output.log()
    if is_binary:
        return functional.binary_cross_entropy_with_logits(output, labels)
    if term.class_axis == -1:
        output, labels = output.flatten(0, -2), labels.flatten()
    return functional.cross_entropy(output, labels)


class UserNetwork(nn.Module):
    """Has what a trainer uses of a `Network`, and returns only the outputs that the loss reads."""

    def __init__(self, flat: Flat, chosen: Objective, keeps_sparse: bool) -> None:
        """Unless `keeps_sparse`, embeddings get dense gradients, which every optimiser takes."""
        super().__init__()
        self.flat, self.inputs, self._objective = flat.taking(chosen.inputs), chosen.inputs, chosen
        for table in sparse_tables(flat).values():
            table.sparse = keeps_sparse
        self.tables = list(sparse_tables(flat))

    @property
    def trained(self) -> dict[str, nn.Parameter]:
        return trained_of(self.flat)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        changed = self._objective.changed_inputs
        named = zip(self.inputs, tensors, strict=True)
        # A module may also ask for an input's gradient, which must not stick to that input.
        outputs = self.flat(*(x.clone() if name in changed else x.detach() for name, x in named))
        return tuple(outputs[term.output] for term in self._objective.terms)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        pairs = zip(self._objective.terms, outputs, strict=True)
        first, *others = [_term(self._objective.loss, *pair, batch) for pair in pairs]
        return sum(others, first)

    @torch.no_grad()
    def restore(self, weights: Tensors) -> None:
        """Restores the buffers and frozen parameters too, since steps may change and read them."""
        for name, tensor in state_of(self.flat):
            # A buffer that has appeared or grown since is a cache.
            if name in weights and weights[name].shape == tensor.shape:
                initial = torch.from_numpy(weights[name])
                # A constant may be an expanded view, which cannot be written to.
                if not torch.equal(tensor.cpu(), initial):
                    tensor.copy_(initial)
