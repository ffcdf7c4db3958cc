"""The transducer loss (Graves, 2012), which PyTorch has only in torchaudio, and not in float64.

An alignment is a path through a lattice of the encoder's steps by the labels written so far. A
blank moves on by one step, and a label by one label. The path ends with a blank in the last cell.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# A move whose log probability is lower than this gets no gradient. That changes nothing even in
# float64, and keeps denormal numbers, which slow a CPU many times over, out of the backward pass.
_NEGLIGIBLE = -40.0


def _sums_over_paths(starts: Tensor, by_blank: Tensor, by_label: Tensor) -> Tensor:
    """For each cell, the log of the summed probability of the paths that lead to it.

    Each argument is batch x steps x cells, and holds the log probability of starting in a cell, or
    of entering it by that move. All steps are computed at once: with the blanks' running sum taken
    out, the recurrence along them is a cumulative log-sum-exp.
    """
    waited = by_blank.cumsum(1)
    starts, by_label = starts - waited, by_label + waited.roll(1, 2) - waited
    starts, by_label = (values.permute(2, 0, 1).contiguous() for values in (starts, by_label))
    columns = [starts[0].logcumsumexp(1)]
    for start, move in zip(starts[1:], by_label[1:], strict=True):
        columns.append(torch.logaddexp(start, columns[-1] + move).logcumsumexp(1))
    return torch.stack(columns, 2) + waited


# As an operator of its own, its loop is neither unrolled by torch.compile nor recorded by autograd.
@torch.library.custom_op("fairlap::transducer_lattice", mutates_args=())
def _lattice(moves: Tensor, is_last: Tensor) -> tuple[Tensor, Tensor]:
    """Each utterance's log likelihood, and its gradient, which is how likely each move is taken.

    `moves` has the log probabilities of a blank and of the next label along its last axis. The sums
    reach thousands and their differences matter, so they are taken in float64.
    """
    blank, label = moves.double().unbind(3)
    first = torch.full_like(blank, -math.inf)
    first[:, 0, 0].zero_()
    last = blank.masked_fill(~is_last, -math.inf)
    # The paths from a cell to the end are those that lead to it in the mirrored lattice, so both
    # directions share one loop. No path leads from the padding to the end.
    forwards = first, blank.roll(1, 1), label.roll(1, 2)
    backwards = (values.flip(1, 2) for values in (last, blank, label))
    both = (torch.cat(pair) for pair in zip(forwards, backwards, strict=True))
    before, mirrored = _sums_over_paths(*both).chunk(2)
    after = functional.pad(mirrored.flip(1, 2), (0, 1, 0, 1), value=-math.inf)
    total = after[:, 0, 0]
    after_move = torch.stack([after[:, 1:, :-1].masked_fill(is_last, 0), after[:, :-1, 1:]], 3)
    taken = (before - total[:, None, None])[..., None] + moves + after_move
    gradient = functional.threshold(taken, _NEGLIGIBLE, -math.inf).exp()
    return moves.new_empty(len(moves)).copy_(total), moves.new_empty(moves.shape).copy_(gradient)


@_lattice.register_fake
def _shapes(moves: Tensor, is_last: Tensor) -> tuple[Tensor, Tensor]:
    return moves.new_empty(len(moves)), moves.new_empty(moves.shape)


def _keep_gradient(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1])


def _backward(ctx: Any, of_total: Tensor, _: Tensor) -> tuple[Tensor, None]:
    return ctx.saved_tensors[0] * of_total[:, None, None, None], None


_lattice.register_autograd(_backward, setup_context=_keep_gradient)


def transducer_loss(logits: Tensor, labels: Tensor, steps: Tensor, label_lengths: Tensor) -> Tensor:
    """The mean over utterances of minus the log probability of all their alignments.

    `logits` is batch x steps x (labels + 1) x classes, and its last class is the blank.
    """
    _, most_steps, cells, classes = logits.shape
    next_labels = functional.pad(labels, (0, 1))
    choices = torch.stack([torch.full_like(next_labels, classes - 1), next_labels], 2)
    moves = logits.log_softmax(3).gather(3, choices[:, None].expand(-1, most_steps, -1, -1))
    is_last_step = torch.arange(most_steps, device=logits.device) == steps[:, None] - 1
    is_last_label = torch.arange(cells, device=logits.device) == label_lengths[:, None]
    return -_lattice(moves, is_last_step[:, :, None] & is_last_label[:, None])[0].mean()
