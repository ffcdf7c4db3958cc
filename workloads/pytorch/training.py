"""A step of training in PyTorch: forward, loss, backward and the optimiser."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from workloads.harness import training
from workloads.harness.adapter import Job, ReadBack
from workloads.harness.tensors import Array, Tensors
from workloads.pytorch import definition, precision
from workloads.pytorch.adapter import Resident
from workloads.pytorch.layers import Attention


class PyTorchTrainer(Resident):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._model = self._module().train()
        self._loss_of = definition.module(job).loss
        self._dropouts = [
            m for m in self._model.modules() if isinstance(m, torch.nn.Dropout | Attention)
        ]
        self._optimiser = torch.optim.SGD(
            self._model.trained.values(),
            training.LEARNING_RATE,
            training.MOMENTUM,
            fused=self._settings.fused or None,
        )
        self._scaler = self._new_scaler()
        self._compute_loss = self._forward_and_loss
        if self._settings.compile is not None:
            self._compute_loss = torch.compile(self._forward_and_loss, **self._settings.compile)
            with job.compiling():
                self.forward()
                self.synchronize()

    def _new_scaler(self) -> torch.amp.GradScaler:
        return torch.amp.GradScaler(
            self._job.device,
            training.LOSS_SCALE,
            growth_interval=training.LOSS_SCALE_STEPS,
            enabled=self._job.precision == "fp16",
        )

    def _forward_and_loss(self, inputs: dict[str, torch.Tensor]) -> tuple[torch.Tensor, ...]:
        outputs = self._model(*[inputs[name] for name in self._definition.inputs])
        # An empty tensor shows the outputs' type and device, and keeps none of them alive.
        return self._loss_of(outputs, inputs), outputs[0].new_empty(0)

    def forward(self) -> None:
        self._upload()
        self._optimiser.zero_grad()
        mixed = self._precision != torch.float32
        with torch.autocast(self._job.device, self._precision if mixed else None, enabled=mixed):
            self._loss, self._empty_output = self._compute_loss(self._inputs)
        self._scaler.scale(self._loss).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()

    def loss(self) -> float:
        return float(self._loss.item())

    def weights(self) -> Iterator[tuple[str, Array]]:
        return (
            (name, parameter.detach().cpu().numpy())
            for name, parameter in self._model.trained.items()
        )

    def restart(self, weights: Tensors, dropout: bool) -> None:
        with torch.no_grad():
            for name, parameter in self._model.trained.items():
                parameter.copy_(torch.from_numpy(weights[name]))
        for state in self._optimiser.state.values():
            state["momentum_buffer"].zero_()
        self._scaler = self._new_scaler()
        for module in self._dropouts:
            module.train(dropout)

    def read_back(self) -> ReadBack:
        ran_in = precision.name(self._empty_output.dtype, self._empty_output.is_cuda)
        rate = max((module.p for module in self._dropouts if module.training), default=0)
        return replace(self._seen(self._empty_output, ran_in), dropout=rate)
