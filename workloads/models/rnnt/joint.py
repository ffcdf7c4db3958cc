"""The joint network, which scores the classes for every pair of encoder and predictor steps."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Joint(nn.Module):
    """As published: each pair is written side by side, and goes through two dense layers."""

    def __init__(self, features: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Linear(features, width)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, classes)

    def forward(self, encoded: Tensor, predicted: Tensor, steps: Tensor, cells: Tensor) -> Tensor:
        shape = (*encoded.shape[:2], predicted.shape[1], -1)
        pairs = torch.cat([encoded[:, :, None].expand(shape), predicted[:, None].expand(shape)], 3)
        return self.output(self.dropout(self.hidden(pairs).relu()))


class SplitJoint(nn.Module):
    """Applies the first layer to each side before they are paired, which saves nearly all its work.

    `steps` and `cells` are the unpadded lengths of the two sides.
    """

    def __init__(self, joint: Joint) -> None:
        super().__init__()
        self.hidden, self.dropout, self.output = joint.hidden, joint.dropout, joint.output
        self.train(joint.training)

    def _logits(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        return self.output(self.dropout((encoded.unsqueeze(-2) + predicted.unsqueeze(-3)).relu_()))

    def forward(self, encoded: Tensor, predicted: Tensor, steps: Tensor, cells: Tensor) -> Tensor:
        of_encoder, of_predictor = self.hidden.weight.split(
            [encoded.shape[2], predicted.shape[2]], 1
        )
        encoded = functional.linear(encoded, of_encoder, self.hidden.bias)
        predicted = functional.linear(predicted, of_predictor)
        # Reading the lengths would make a GPU wait for the host, and would split a compiled graph.
        if not encoded.is_cpu or torch.compiler.is_compiling():
            return self._logits(encoded, predicted)
        # The loss ignores the logits of padded pairs, so they are not computed.
        rows = []
        for audio, text, length, count in zip(
            encoded, predicted, steps.tolist(), cells.tolist(), strict=True
        ):
            padding = (0, 0, 0, len(text) - count, 0, len(audio) - length)
            rows.append(functional.pad(self._logits(audio[:length], text[:count]), padding))
        return torch.stack(rows)
