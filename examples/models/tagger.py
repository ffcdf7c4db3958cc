"""A model that Fairlap does not ship: tokens and a mask in, two outputs out.

orchestrate run --model examples/models/tagger.py:make --batch 8 --axes length=64
"""

import torch
from torch import nn

WORDS, WIDTH, TAGS = 1000, 128, 9


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
        self.tags = nn.Linear(WIDTH, TAGS)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> dict[str, torch.Tensor]:
        states = self.encoder(self.words(tokens), src_key_padding_mask=mask == 0)
        return {"tags": self.tags(states), "sentence": states.mean(dim=1)}


def make(batch: int, length: int = 32) -> tuple[nn.Module, dict[str, torch.Tensor]]:
    tokens = torch.randint(WORDS, (batch, length))
    lengths = torch.randint(length // 2, length + 1, (batch, 1))
    return Tagger(), {"tokens": tokens, "mask": (torch.arange(length) < lengths).long()}
