"""Computing on a padded batch's real tokens alone, as the rows of one matrix."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

# From this length on, a CPU gains more by skipping attention's padding than a call for each row of
# the batch costs.
_LONG_ROW = 128


@dataclass(frozen=True)
class Layout:
    """Where a batch's tokens are. Each row's padding follows its real tokens."""

    # Of shape [batch, length].
    is_real: Tensor
    # The real tokens' indices in the flattened batch, or None if the padding is kept.
    places: Tensor | None = None

    @classmethod
    def unpadded(cls, is_real: Tensor) -> "Layout":
        """Keeps the padding under torch.compile, since a CUDA graph needs fixed shapes.

        Otherwise the host reads the number of tokens, and so waits for a GPU once.
        """
        if torch.compiler.is_compiling():
            return cls(is_real)
        return cls(is_real, is_real.flatten().nonzero().squeeze(1))

    def packed(self, x: Tensor) -> Tensor:
        """Turns [batch, length, ...] into [tokens, ...], unless the padding is kept."""
        return x if self.places is None else x.flatten(0, 1).index_select(0, self.places)

    def padded(self, x: Tensor) -> Tensor:
        """Undoes `packed`, with zeros for the padding."""
        if self.places is None:
            return x
        zeros = x.new_zeros(self.is_real.numel(), x.shape[-1])
        return zeros.index_copy_(0, self.places, x).unflatten(0, self.is_real.shape)

    def rows(self, x: Tensor) -> tuple[Tensor, ...]:
        """Each row of the batch by itself, of shape [1, its length, width]."""
        return x.split(1) if self.places is None else x[None].split(self.is_real.sum(1).tolist(), 1)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    layouts: tuple[Layout, Layout],
    heads: int,
    dropout: float,
    is_causal: bool = False,
) -> Tensor:
    """`layouts` has that of the query and the result, and then that of the key and the value."""

    def attend(parts: tuple[Tensor, ...], visible: Tensor | None) -> Tensor:
        by_head = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
        result = functional.scaled_dot_product_attention(*by_head, visible, dropout, is_causal)
        return result.transpose(1, 2).flatten(2)

    queries, keys = layouts
    if keys.places is not None and key.is_cpu and keys.is_real.shape[1] >= _LONG_ROW:
        rows = zip(queries.rows(query), keys.rows(key), keys.rows(value), strict=True)
        return torch.cat([attend(row, None) for row in rows], 1).view_as(query)
    # Padding comes last, so a causal mask hides it from every real token.
    visible = None if is_causal else keys.is_real[:, None, None]
    parts = queries.padded(query), keys.padded(key), keys.padded(value)
    return queries.packed(attend(parts, visible))
