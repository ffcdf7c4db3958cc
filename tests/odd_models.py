"""PyTorch factories with the habits that mislead an output check. They are loaded in PyTorch's
environment."""

import random
from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch import nn


class Head(nn.Module):
    def __init__(self, finish, width=24):
        super().__init__()
        self.layer, self.finish = nn.Linear(width, width), finish
        self.register_buffer("average", torch.zeros(width))
        self.register_buffer("calls", torch.zeros(()))
        self.table = None

    def forward(self, x):
        return self.finish(self, x)


def head(finish):
    def factory(batch):
        return Head(finish), torch.randn(batch, 24)

    return factory


@dataclass
class Geometry:
    normals: torch.Tensor
    extras: SimpleNamespace


def _nested(model, x):
    y = model.layer(x)
    return {"label": "text", "parts": [y, Geometry(y.sin(), SimpleNamespace(area=y.sum(1)))]}


def _moving_average(model, x):
    y = model.layer(x)
    model.average.lerp_(y.mean(0), 0.01)
    return y - model.average


def _counting(model, x):
    model.calls += 1
    return model.layer(x)


def _caching(model, x):
    if model.table is None:
        model.table = torch.arange(24.0).cos()
    return model.layer(x) + model.table


def _branching(model, x):
    if x.abs().mean() < 3:
        return model.layer(x)
    return model.layer(x / x.abs().max())


def _tied_lookup(model, x):
    chosen = model.layer(x).relu().topk(20).indices
    return x.gather(1, chosen), model.layer(x)


def _detections(model, x):
    y = model.layer(x).flatten().view(-1, 6)
    kept = y[y[:, 4] > 0]
    return {
        "boxes": kept[:, :4] * 500,
        "scores": kept[:, 4].sigmoid(),
        "labels": (kept[:, 5] > 0).long(),
    }


nested = head(_nested)
generator = head(lambda model, x: (row for row in model.layer(x)))
moving_average = head(_moving_average)
counting = head(_counting)
caching = head(_caching)
rare_dropout = head(lambda model, x: nn.functional.dropout(model.layer(x), 1e-4))
sampling = head(lambda model, x: model.layer(x) + torch.randn_like(x) / 100)
python_random = head(lambda model, x: model.layer(x) * random.uniform(1, 2))
normalising_in_place = head(lambda model, x: model.layer(x.sub_(2).div_(3)))
branching = head(_branching)
masked = head(lambda model, x: model.layer(x) - 1e4 * (torch.arange(24) % 3 == 0))
infinite = head(lambda model, x: model.layer(x).where(x > -1, -torch.inf))
tied_ranking = head(lambda model, x: model.layer(x).relu().sort(descending=True))
tied_lookup = head(_tied_lookup)
detections = head(_detections)
with_empty = head(lambda model, x: (model.layer(x), x[x > 100]))
constant = head(lambda model, x: model.layer(x * 0))
large_integers = head(lambda model, x: (model.layer(x) > 0).long() + 2**40)
in_place_shape = head(lambda model, x: model.layer(x.unsqueeze_(1)))
small_mask = head(lambda model, x: model.layer(x) - 100 * (x > 0))
erasing = head(lambda model, x: (model.layer(x) - 1e9 * (x[:, :1] > 0)).softmax(1) + model.layer(x))
centred = head(lambda model, x: (y := model.layer(x), (y - y.mean(1, keepdim=True)).mean(1)))
integer_ranking = head(lambda model, x: (model.layer(x) * 2).long().topk(5))
unsorted_ranking = head(lambda model, x: model.layer(x).topk(5, sorted=False))
scaled_by_the_batch = head(lambda model, x: model.layer(x / x.abs().max().clamp(min=4)))
listed_branch = head(lambda model, x: model.layer(x if max(x[0].tolist()) < 6 else -x))


def _remembering(model, x):
    previous, model.table = model.table or {"frame": x}, {"frame": x}
    return model.layer(x - previous["frame"] / 2)


remembering = head(_remembering)


class Scores(list):
    pass


def _with_attribute(model, x):
    scores = Scores([model.layer(x)])
    scores.total = scores[0].exp().sum(1)
    return scores


with_attribute = head(_with_attribute)


def in_place_on_zeros(batch):
    return Head(lambda model, x: model.layer(x.div_(255))), torch.zeros(batch, 24)


def denormal_weights(batch):
    model = nn.Sequential(nn.Linear(24, 24), nn.Linear(24, 4))
    model[0].weight.data[::2] *= 1e-40
    return model, torch.randn(batch, 24)


class Bags(nn.Module):
    def __init__(self):
        super().__init__()
        self.bags, self.country = nn.EmbeddingBag(90, 6, mode="sum"), nn.Embedding(2, 6)

    def forward(self, ids, offsets, profile):
        return self.bags(ids, offsets) + self.country(profile[:, 0]) / profile[:, 1:]


def fixed_bags(batch):
    """Its examples are the same whatever the seed."""
    profile = torch.tensor([[row % 2, 40 + row] for row in range(batch)])
    return Bags(), (torch.arange(2 * batch) * 7 % 90, 2 * torch.arange(batch), profile)


def zero_tokens(batch):
    return nn.Embedding(30, 8), torch.zeros(batch, 12, dtype=torch.long)


def covariances(batch):
    """Shuffled, its examples would not be positive definite."""
    example = torch.eye(24).repeat(batch, 1, 1) + 0.01
    return Head(lambda model, x: model.layer(torch.linalg.cholesky(x))), example


def wide(batch):
    return nn.Linear(4, 3), torch.randn(batch, 4)
