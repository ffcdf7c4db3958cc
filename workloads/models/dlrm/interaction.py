"""The dot products of every pair of a record's vectors, in the order of the lower triangle."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Interaction(nn.Module):
    """The usual way: all products as one matrix, from which the pairs are picked."""

    def __init__(self, vector_count: int) -> None:
        super().__init__()
        later, earlier = torch.tril_indices(vector_count, vector_count, offset=-1)
        self.register_buffer("pairs", later * vector_count + earlier, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        square = torch.bmm(vectors, vectors.transpose(1, 2))
        # This exports as one operator, where an index in brackets would take several.
        return square.flatten(1).index_select(1, self.pairs)


def _products(vectors: Tensor, pairs: Tensor) -> Tensor:
    # The first vector is never the later one of a pair, nor is the last one ever the earlier.
    square = torch.bmm(vectors[:, 1:], vectors[:, :-1].transpose(1, 2))
    return square.flatten(1).index_select(1, pairs)


class _WithSymmetricGradient(torch.autograd.Function):
    """Autograd would scatter the gradient, multiply once for each operand and add the results.

    Both operands are the same, so one multiplication by a symmetric matrix gives that sum.
    """

    @staticmethod
    def forward(context: Any, vectors: Tensor, pairs: Tensor, pair_numbers: Tensor) -> Tensor:
        context.save_for_backward(vectors, pair_numbers)
        return _products(vectors, pairs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        vectors, pair_numbers = context.saved_tensors
        symmetric = functional.pad(gradient, (0, 1)).index_select(1, pair_numbers.flatten())
        # Under autocast, the gradient has a narrower type than the vectors.
        operands = symmetric.unflatten(1, pair_numbers.shape), vectors.to(gradient.dtype)
        return torch.bmm(*operands), None, None


class FastInteraction(nn.Module):
    def __init__(self, vector_count: int) -> None:
        super().__init__()
        later, earlier = torch.tril_indices(vector_count, vector_count, offset=-1)
        self.register_buffer("pairs", (later - 1) * (vector_count - 1) + earlier, persistent=False)
        # For any two vectors, the number of their pair. The diagonal points past the last pair.
        numbers = torch.full((vector_count, vector_count), len(later))
        numbers[later, earlier] = numbers[earlier, later] = torch.arange(len(later))
        self.register_buffer("pair_numbers", numbers, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        if self.training:
            return _WithSymmetricGradient.apply(vectors, self.pairs, self.pair_numbers)
        return _products(vectors, self.pairs)
