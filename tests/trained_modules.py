"""Factories of the kinds of PyTorch module that users train, and of some that cannot be checked."""

import random

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


class Custom(nn.Module):
    """A module made of `parts`, whose forward pass is `work(self, *inputs)`."""

    def __init__(self, work, **parts):
        super().__init__()
        self.work = work
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.work(self, *inputs)


def mlp(*end, outputs=5):
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, outputs), *end)


def plain(batch):
    return mlp(), torch.randn(batch, 8)


def images(batch):
    """The second convolution's bias has no gradient but rounding, since a batch norm follows."""
    frozen = nn.Conv2d(3, 4, 3).requires_grad_(False)
    normed = (nn.Conv2d(4, 6, 3), nn.BatchNorm2d(6), nn.ReLU(), nn.Dropout(0.25), nn.Flatten())
    return nn.Sequential(frozen, *normed, nn.LazyLinear(5)), torch.randn(batch, 3, 8, 8)


def language(batch):
    """Tied weights, a layer that is never used, checkpointing, and a dict of outputs."""

    def work(self, tokens):
        states = checkpoint(self.layer, self.words(tokens), use_reentrant=False)
        return {"states": states, "best": states.argmax(-1), "logits": self.head(states)}

    words, head = nn.Embedding(30, 8), nn.Linear(8, 30)
    head.weight = words.weight
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = Custom(work, words=words, head=head, layer=layer, unused=nn.Linear(2, 2))
    return model, torch.randint(30, (batch, 6))


def softmax(batch):
    return mlp(nn.Softmax(-1)), torch.randn(batch, 8)


def one_logit(batch):
    return mlp(outputs=1), torch.randn(batch, 8)


def sigmoid(batch):
    return mlp(nn.Sigmoid(), nn.Flatten(0), outputs=1), torch.randn(batch, 8)


def pixels(batch):
    return nn.Conv2d(3, 4, 1), torch.randn(batch, 3, 5, 6)


def _with_labels(batch, reduction):
    def work(self, x, labels):
        logits = self.net(x)
        return logits, functional.cross_entropy(logits, labels, reduction=reduction)

    return Custom(work, net=mlp()), (torch.randn(batch, 8), torch.randint(5, (batch,)))


def own_mean(batch):
    return _with_labels(batch, "mean")


def own_sum(batch):
    return _with_labels(batch, "sum")


def large_loss(batch):
    """Its gradients overflow in fp16 at the usual loss scale."""
    return Custom(lambda self, x: 500 * self.net(x).sum(1).mean(), net=mlp()), torch.randn(batch, 8)


def video(batch):
    """`view` fails on a tensor whose channels have been moved last."""

    def work(self, clips):
        return self.head(self.conv(clips).view(len(clips), -1))

    parts = {"conv": nn.Conv3d(2, 3, 2), "head": nn.Linear(24, 5)}
    return Custom(work, **parts), torch.randn(batch, 2, 3, 3, 3)


def contrastive(batch):
    def work(self, x, y):
        scores = self.net(x) @ self.net(y).T
        return {"loss": functional.cross_entropy(scores, torch.arange(len(x)))}

    return Custom(work, net=mlp()), (torch.randn(batch, 8), torch.randn(batch, 8))


def graph():
    """Its inputs share no axis, and one is a scalar."""

    def work(self, nodes, edges, scale):
        return self.net(nodes.index_add(0, edges[0], nodes[edges[1]]) * scale)

    return Custom(work, net=mlp()), (
        torch.randn(9, 8),
        torch.randint(9, (2, 20)),
        torch.tensor(0.5),
    )


def sparse(batch):
    return nn.Sequential(nn.EmbeddingBag(50, 8, sparse=True), mlp()), torch.randint(50, (batch, 3))


def fp32_only(batch):
    def work(self, x):
        return self.net(x.float())

    net = nn.Sequential(nn.Linear(8, 64), nn.BatchNorm1d(64), nn.Linear(64, 5))
    return Custom(work, net=net), torch.randn(batch, 8)


def recurrent(batch):
    def work(self, x):
        return self.head(self.gru(x, torch.zeros(2, len(x), 8))[0][:, -1])

    gru = nn.GRU(4, 8, 2, batch_first=True, dropout=0.5)
    return Custom(work, gru=gru, head=nn.Linear(8, 3)), torch.randn(batch, 5, 4)


def stateful(batch):
    """Each step changes a buffer that the next one reads, and the input too."""

    def work(self, x):
        self.steps += 1
        return self.net(x.mul_(2)) * self.steps.clamp(max=3)

    model = Custom(work, net=mlp())
    model.register_buffer("steps", torch.zeros(()), persistent=False)
    return model, torch.randn(batch, 8)


def slope(batch):
    """Its loss holds a gradient, as that of a physics-informed network does."""

    def work(self, x):
        y = self.net(x.requires_grad_())
        (gradient,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        return gradient.square().mean() + y.square().mean()

    return Custom(work, net=mlp()), torch.randn(batch, 8)


def _odd(batch, work):
    return Custom(work, net=mlp(), calls=[]), torch.randn(batch, 8)


def functional_dropout(batch):
    return _odd(batch, lambda self, x: functional.dropout(self.net(x), 0.1, self.training))


def python_noise(batch):
    return _odd(batch, lambda self, x: self.net(x * random.random()))


def counter(batch):
    return _odd(batch, lambda self, x: self.calls.append(0) or self.net(x) * len(self.calls))


def detached(batch):
    return _odd(batch, lambda self, x: self.net(x).argmax(-1))


def frozen(batch):
    return mlp().requires_grad_(False), torch.randn(batch, 8)
