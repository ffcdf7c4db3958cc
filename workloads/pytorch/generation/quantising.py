"""8-bit and 4-bit weights in torchao's formats. Run as a program, it is the converter.

Every dense layer is quantised, the output layer too. Embeddings and activations are in bf16.
"""

import sys
from pathlib import Path

import torch
from torchao.prototype.quantization.int4 import Int4OpaqueTensor
from torchao.quantization import Int4TilePackedTo4dTensor, Int8Tensor, PerRow

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import folder
from workloads.pytorch.generation import loading
from workloads.pytorch.generation.dense import linear_layers

_FILE = "weights.pt"
# torchao's default of 128 does not divide the width of many models, such as SmolLM2's 576.
_INT4_BLOCK = [1, 32]
# The CPU's int4 kernel needs the number of outputs to be a multiple of this.
_INT4_OUTPUTS = 16


def _layers(model: torch.nn.Module, job: Job) -> dict[str, torch.nn.Linear]:
    multiple = _INT4_BLOCK[1] if job.precision == "int4" else 1
    layers = linear_layers(model)
    return {name: layer for name, layer in layers.items() if layer.in_features % multiple == 0}


def _int4_for_cpu(weights: torch.Tensor) -> torch.Tensor:
    padded = torch.nn.functional.pad(weights, (0, 0, 0, -len(weights) % _INT4_OUTPUTS))
    packed = Int4OpaqueTensor.from_hp(padded, _INT4_BLOCK)
    # Given the true shape, torchao cuts the padding off each result.
    return Int4OpaqueTensor(packed.qdata, packed.scale_and_zero, _INT4_BLOCK, weights.shape)


def _int4_for_gpu(weights: torch.Tensor) -> torch.Tensor:
    if torch.cuda.get_device_capability() < (8, 0):
        raise UnsupportedError(
            "PyTorch's int4 kernel needs a GPU of compute capability 8.0 or later. Use int8"
        )
    return Int4TilePackedTo4dTensor.from_hp(weights.cuda().contiguous(), _INT4_BLOCK)


def _is_packed_on_gpu(job: Job) -> bool:
    """Only a GPU can pack int4 for its kernel. A converter gets none, so the worker does that."""
    return job.precision == "int4" and job.device == "cuda"


def _write(job: Job, out: Path) -> None:
    if _is_packed_on_gpu(job):
        return
    torch.set_num_threads(job.threads)
    quantised = {}
    for name, layer in _layers(loading.load(torch.bfloat16), job).items():
        weights = layer.weight.to(torch.bfloat16).contiguous()
        del layer.weight
        if job.precision == "int4":
            quantised[name] = _int4_for_cpu(weights)
        else:
            quantised[name] = Int8Tensor.from_hp(weights, PerRow())
    torch.save(quantised, out / _FILE)


def use_quantised_weights(model: torch.nn.Module, job: Job) -> None:
    """Gives the dense layers their quantised weights."""
    on_gpu = _is_packed_on_gpu(job)
    saved = {} if on_gpu else torch.load(folder("converted") / _FILE, mmap=True)
    for name, layer in _layers(model, job).items():
        weights = _int4_for_gpu(layer.weight) if on_gpu else saved[name]
        layer.weight = torch.nn.Parameter(weights, requires_grad=False)


if __name__ == "__main__":
    sys.exit(program.convert(_write))
