"""The tables. For every record, a lookup stacks the bottom's output and one row of each table."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class Lookup(nn.ModuleList):
    @classmethod
    def uninitialised(cls, row_counts: Sequence[int], width: int, sparse: bool) -> "Lookup":
        """Memory that is never written costs nothing, and the fixture's weights replace it."""
        return cls(
            nn.Embedding.from_pretrained(torch.empty(rows, width), freeze=False, sparse=sparse)
            for rows in row_counts
        )

    def forward(self, bottom: Tensor, indices: Tensor) -> Tensor:
        rows = [table(indices[:, column]) for column, table in enumerate(self)]
        return torch.stack([bottom, *rows], dim=1)


class JoinedLookup(nn.Module):
    """All tables end to end, so that one operator reads a whole batch's rows. For inference."""

    def __init__(self, separate: Lookup) -> None:
        """Empties `separate` table by table, so that only one is ever held twice."""
        super().__init__()
        *starts, total = accumulate((table.num_embeddings for table in separate), initial=0)
        # Unlike PyTorch, NumPy asks for huge pages, which make scattered reads cheaper.
        joined = torch.from_numpy(np.empty((total, separate[0].embedding_dim), np.float32))
        for start in starts:
            rows = separate.pop(0).weight.detach()
            joined[start : start + len(rows)] = rows
        self.weight = nn.Parameter(joined, requires_grad=False)
        self.register_buffer("starts", torch.tensor(starts), persistent=False)

    def forward(self, bottom: Tensor, indices: Tensor) -> Tensor:
        rows = functional.embedding(indices + self.starts, self.weight)
        return torch.cat([bottom.unsqueeze(1), rows], dim=1)
