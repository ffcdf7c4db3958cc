"""Stores an exported program in a folder, with its very large weights in a file beside it.

torch.export.save holds two more copies of each tensor while it writes it, for which a table of
gigabytes may leave no room.
"""

from pathlib import Path

import torch
from torch import nn
from torch.export import ExportedProgram

from workloads.harness import tensors

_PROGRAM, _LARGE_WEIGHTS = "model.pt2", "large-weights.safetensors"
_LARGE_BYTES = 2**29


def save(program: ExportedProgram, folder: Path) -> None:
    """This removes the large weights from `program`."""
    large = {
        name: weight.detach().numpy()
        for name, weight in program.state_dict.items()
        if isinstance(weight, nn.Parameter)
        and weight.dtype == torch.float32
        and weight.nbytes > _LARGE_BYTES
    }
    if large:
        tensors.write(folder / _LARGE_WEIGHTS, large)
    for name in large:
        program.state_dict[name] = nn.Parameter(torch.zeros(1), requires_grad=False)
    torch.export.save(program, folder / _PROGRAM)


def load(folder: Path) -> ExportedProgram:
    program, file = torch.export.load(folder / _PROGRAM), folder / _LARGE_WEIGHTS
    for name, values in tensors.read(file).items() if file.exists() else ():
        program.state_dict[name] = nn.Parameter(torch.from_numpy(values), requires_grad=False)
    return program
