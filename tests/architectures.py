"""Small PyTorch models of twelve kinds, as factories. They are loaded in PyTorch's environment."""

from collections import namedtuple
from dataclasses import dataclass

import torch
from torch import nn


class Wired(nn.Module):
    """Some layers, and a function that connects them."""

    def __init__(self, connect, **layers):
        super().__init__()
        self.layers, self.connect = nn.ModuleDict(layers), connect

    def forward(self, *inputs):
        return self.connect(self.layers, *inputs)


def conv(inputs, outputs, **settings):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, **settings), nn.GroupNorm(2, outputs), nn.ReLU()
    )


def perceptron(batch):
    layers = nn.Linear(20, 64), nn.GELU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)
    return nn.Sequential(*layers), torch.randn(batch, 20)


def residual_classifier(batch):
    def connect(layers, x):
        x = layers.stem(x)
        return layers.head((x + layers.block(x)).amax((2, 3))).mul(8).softmax(1)

    model = Wired(connect, stem=conv(3, 8), block=conv(8, 8), head=nn.Linear(8, 100))
    return model, torch.randn(batch, 3, 12, 12)


def depthwise_features(batch):
    layers = conv(3, 16, stride=2), conv(16, 16, groups=16), nn.Conv2d(16, 32, 1), nn.ReLU6()
    return nn.Sequential(*layers), torch.rand(batch, 3, 8, 8)


def segmenter(batch):
    def connect(layers, x):
        near = layers.down(x)
        scores = layers.head(torch.cat([near, layers.up(layers.deep(near))], 1))
        return {"scores": scores, "classes": scores.argmax(1)}

    layers = {"down": conv(3, 4), "deep": conv(4, 8, stride=2), "head": nn.Conv2d(8, 5, 1)}
    return Wired(connect, up=nn.ConvTranspose2d(8, 4, 2, 2), **layers), torch.randn(batch, 3, 8, 8)


Encoding = namedtuple("Encoding", "tokens pooled")


def text_encoder(batch):
    def connect(layers, ids):
        tokens = layers.encoder(layers.embedding(ids))
        return Encoding(tokens, nn.functional.normalize(tokens.mean(1)))

    encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = Wired(connect, embedding=nn.Embedding(50, 16), encoder=encoder)
    return model, torch.randint(50, (batch, 16))


def causal_attention(batch):
    def connect(layers, x):
        future = torch.ones(12, 12, dtype=torch.bool).triu(1)
        scores = (layers.query(x) @ layers.key(x).mT).masked_fill(future, -1e9)
        return scores, layers.out(scores.softmax(-1) @ x)

    layers = {name: nn.Linear(12, 12) for name in ("query", "key", "out")}
    return Wired(connect, **layers), torch.randn(batch, 12, 12)


def recurrent(batch):
    def connect(layers, x):
        states, (hidden, cell) = layers.lstm(layers.front(x))
        return layers.head(states).log_softmax(-1), (hidden[0], cell[0])

    layers = {"front": nn.Linear(5, 8), "head": nn.Linear(8, 9)}
    return Wired(connect, lstm=nn.LSTM(8, 8, batch_first=True), **layers), torch.randn(batch, 9, 5)


def detector(batch):
    """Its boxes, in pixels, and its small scores share one tensor."""

    def connect(layers, x):
        cells = layers.head(layers.body(x)).flatten(2).mT
        return torch.cat([cells[..., :4].sigmoid() * 640, (cells[..., 4:] - 5).sigmoid()], -1)

    model = Wired(connect, body=conv(3, 8, stride=2), head=nn.Conv2d(8, 7, 1))
    return model, torch.randn(batch, 3, 8, 8)


def recommender(batch):
    def connect(layers, ids, dense):
        joined = torch.cat([layers.user(ids[:, 0]), layers.item(ids[:, 1]), layers.dense(dense)], 1)
        return layers.head(joined.tanh()).sigmoid()

    tables = {"user": nn.Embedding(4, 6), "item": nn.Embedding(500, 6)}
    model = Wired(connect, dense=nn.Linear(3, 6), head=nn.Linear(18, 2), **tables)
    ids = torch.stack([torch.randint(4, (batch,)), torch.randint(4, 500, (batch,))], 1)
    return model, (ids, torch.rand(batch, 3))


def retriever(batch):
    def connect(layers, x):
        return layers.corpus(layers.query(x).tanh()).topk(6)

    return Wired(connect, query=nn.Linear(10, 16), corpus=nn.Linear(16, 200)), torch.randn(
        batch, 10
    )


def speech(batch):
    """It rules one symbol out with minus infinity."""

    def connect(layers, x):
        frames = layers.second(layers.first(x).relu()).mT
        return frames.masked_fill(torch.arange(11) == 0, -torch.inf).log_softmax(-1)

    model = Wired(connect, first=nn.Conv1d(1, 8, 5, 3), second=nn.Conv1d(8, 11, 3))
    return model, torch.randn(batch, 1, 41)


@dataclass
class Reconstruction:
    image: torch.Tensor
    latent: dict


def autoencoder(batch):
    def connect(layers, x):
        mean, spread = layers.encoder(x).chunk(2, 1)
        latent = {"mean": mean, "variance": spread.exp() / 1e4}
        return Reconstruction(layers.decoder(mean).view(-1, 6, 6) * 255, latent)

    model = Wired(connect, encoder=nn.Linear(36, 8), decoder=nn.Linear(4, 36))
    return model, torch.rand(batch, 36)
