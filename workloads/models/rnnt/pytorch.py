"""MLPerf's RNN-T. Training runs all of it, and inference only the encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.harness.tensors import Array, Tensors
from workloads.models.rnnt.joint import Joint, SplitJoint
from workloads.models.rnnt.loss import transducer_loss
from workloads.models.spec import Spec
from workloads.pytorch.network import Network

# A seeded LSTM's outputs are about this many times smaller than its inputs.
_SHRINKAGE = 4


def _paired(lengths: Any) -> Any:
    """The lengths after the encoder has joined its steps in pairs."""
    return (lengths + 1) // 2


class Recurrent(nn.Module):
    """LSTM layers, with dropout after each."""

    def __init__(self, features: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        between = dropout if layers > 1 else 0.0
        self.lstm = nn.LSTM(features, width, layers, batch_first=True, dropout=between)
        self.dropout = nn.Dropout(dropout)

    def _in_bf16(self, x: Tensor) -> Tensor:
        """Autocast may run cuDNN's LSTM in fp16 whatever type it is given, so it is bypassed."""
        weights = {name: weight.bfloat16() for name, weight in self.lstm.named_parameters()}
        with torch.autocast("cuda", enabled=False):
            return torch.func.functional_call(self.lstm, weights, (x.bfloat16(),))[0]

    def forward(self, x: Tensor) -> Tensor:
        is_mixed = x.is_cuda and torch.is_autocast_enabled("cuda")
        if is_mixed and torch.get_autocast_dtype("cuda") == torch.bfloat16:
            return self.dropout(self._in_bf16(x))
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            # PyTorch picks oneDNN by the input's type before autocast converts it, and then fails
            # if oneDNN has no LSTM in the lower precision on this processor.
            x = x.to(torch.get_autocast_dtype("cpu"))
        return self.dropout(self.lstm(x)[0])


class Encoder(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, dropout = config["encoder_width"], config["dropout"]
        self.lower = Recurrent(config["features"], width, config["layers_before_pairing"], dropout)
        self.upper = Recurrent(2 * width, width, config["layers_after_pairing"], dropout)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        x = self.lower(features)
        batch, steps, width = x.shape
        # An odd last step is paired with zeros, whether or not the batch goes on after it.
        is_padding = torch.arange(steps, device=x.device) >= lengths[:, None]
        x = functional.pad(x.masked_fill(is_padding[..., None], 0), (0, 0, 0, steps % 2))
        return self.upper(x.reshape(batch, -1, 2 * width))


class Predictor(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["predictor_width"]
        self.embedding = nn.Embedding(config["characters"], width)
        self.layers = Recurrent(width, width, config["predictor_layers"], config["dropout"])

    def forward(self, labels: Tensor) -> Tensor:
        # A zero vector stands for the start, where no label has been written.
        return self.layers(functional.pad(self.embedding(labels), (0, 0, 1, 0)))


class Transducer(Network):
    outputs = ("encoded",)
    faulty_layer = "encoder.lower"

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        config = spec.config
        self.inputs = ("features", "lengths")
        if spec.training:
            self.inputs += ("labels", "label_lengths")
        self.encoder, self.predictor = Encoder(config), Predictor(config)
        paired_width = config["encoder_width"] + config["predictor_width"]
        self.joint: nn.Module = Joint(
            paired_width, config["joint_width"], config["characters"] + 1, config["dropout"]
        )

    def forward(self, features: Tensor, lengths: Tensor, *text: Tensor) -> tuple[Tensor]:
        encoded = self.encoder(features, lengths)
        if not text:
            return (encoded,)
        labels, label_lengths = text
        return (self.joint(encoded, self.predictor(labels), _paired(lengths), label_lengths + 1),)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        steps, label_lengths = _paired(batch["lengths"]), batch["label_lengths"]
        return transducer_loss(outputs[0], batch["labels"], steps, label_lengths)

    def adjust_seeded_weights(self) -> None:
        """Gives every layer's sums a variance of about 1, or the input would fade with depth."""
        embedding = self.predictor.embedding
        embedding.weight *= embedding.embedding_dim**0.5
        read_no_lstm = ("encoder.lower.lstm.weight_ih_l0", "predictor.layers.lstm.weight_ih_l0")
        for name, weight in self.named_parameters():
            if ("weight_ih" in name and name not in read_no_lstm) or name == "joint.hidden.weight":
                weight *= _SHRINKAGE

    def rewrite(self) -> None:
        self.joint = SplitJoint(self.joint)

    def checked(self, inputs: Tensors, output: Array) -> Array:
        is_speech = np.arange(output.shape[1]) < _paired(inputs["lengths"])[:, None]
        return np.broadcast_to(is_speech[..., None], output.shape)

    def counts(self, batch: Tensors) -> dict[str, float]:
        names = {"lengths": "steps of speech", "label_lengths": "labels"}
        return {words: float(batch[name].mean()) for name, words in names.items() if name in batch}


def build(spec: Spec) -> Network:
    return Transducer(spec)
