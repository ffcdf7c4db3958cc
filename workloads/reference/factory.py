"""Makes a fixture of the user's PyTorch module."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.harness import program, tensors
from workloads.harness.tensors import Array, Tensors
from workloads.pytorch import factories
from workloads.pytorch.flat import OutputError
from workloads.reference import images, torch_arithmetic
from workloads.reference.arithmetic import EXACT, Arithmetic
from workloads.reference.subject import RefusalError, Request, Subject, photos_for


@contextmanager
def _refusing_on_error() -> Iterator[None]:
    """Turns an error in the user's code into a refusal that says what to do."""
    try:
        yield
    except (factories.FactoryError, OutputError) as error:
        raise RefusalError(str(error)) from error
    except (Exception, SystemExit) as error:
        if program.is_out_of_memory(error):
            raise
        advice = "Correct that"
        if isinstance(error, ImportError):
            advice = "If it needs more than PyTorch, add --python pytorch=INTERPRETER"
        message = program.described(error).strip().partition("\n")[0][:300].rstrip(".")
        raise RefusalError(f"{message}. {advice}") from error


def _array(tensor: torch.Tensor) -> Array:
    values: Array = (tensor.float() if tensor.is_floating_point() else tensor).detach().numpy()
    return values


def _varied(example: Array, random: np.random.Generator) -> Array:
    """Makes another input by shuffling the example's values, the only ones known to be valid."""
    if example.ndim == 0:
        return example
    if example.dtype.kind != "f":
        return random.permuted(example, axis=-1)
    if example.size > 1 and example.min() == example.max():
        return random.standard_normal(example.shape, np.float32)
    return random.permutation(example.ravel()).reshape(example.shape)


class Factory(Subject):
    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        torch.set_grad_enabled(False)
        # Fused attention and recurrent layers would hide their matrix multiplications, which could
        # then be neither emulated nor counted.
        torch.backends.mha.set_fastpath_enabled(False)
        torch.backends.mkldnn.enabled = False
        self._request, self._source = request, source
        sizes = {"image_size": request.image_size} if request.image_size else {}
        call = factories.Call(
            request.file or "",
            request.factory or "",
            request.seed,
            request.batch,
            sizes | request.axes,
            optional=list(sizes) if (source / "a.npy").exists() else [],
            format=request.format or "torch",
            loading=request.loading,
        )
        with _refusing_on_error():
            self._single, examples, self._sized = factories.make(call)
            self._examples = {name: _array(tensor.cpu()) for name, tensor in examples.items()}
            places = self._single.output_places(*self._tensors(self._examples))
        self._outputs = [f"output_{number}" for number in range(len(places))]
        self._double = self._in_float64()
        self.about = (
            f"the module itself, eagerly, in PyTorch {torch.__version__.partition('+')[0]}, in "
            + ("float64" if self._double else "fp32, since it does not run in float64")
        )
        state = self._single.state_dict()
        weights = {n: _array(t) for n, t in state.items() if isinstance(t, torch.Tensor)}
        tensors.write(shared / "weights.safetensors", weights)
        names = {"call": vars(call), "inputs": list(examples), "outputs": self._outputs}
        (shared / factories.RECORD).write_text(json.dumps(names), encoding="utf-8")

    def _tensors(self, inputs: Tensors, dtype: torch.dtype = torch.float32) -> list[torch.Tensor]:
        given = (torch.tensor(inputs[name]) for name in self._examples)
        return [tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in given]

    def _in_float64(self) -> torch.nn.Module | None:
        try:
            double = copy.deepcopy(self._single).double()
            double(*self._tensors(self._examples, torch.float64))
        except (RuntimeError, TypeError):
            return None
        return double

    def _batch(self, which: str, random: np.random.Generator) -> Tensors:
        """The examples' rows, then variations of them, until there are enough."""
        examples, batch = self._examples, self._request.batch
        rows = next((len(values) for values in examples.values() if values.ndim), batch)
        inputs = {}
        for name, example in examples.items():
            flat = example.dtype.kind == "f" and example.size and example.min() == example.max()
            parts = [example if which == "a" and not flat else _varied(example, random)]
            if not self._sized and example.shape[:1] == (rows,):
                parts += [_varied(example, random) for _ in range((batch - 1) // rows)]
                parts = [np.concatenate(parts)[:batch]]
            inputs[name] = parts[0]
        return inputs

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        random = images.stream(which, self._request.seed)
        seeded = [self._batch(which, random) for _ in range(batches)]
        return photos_for(seeded[0], which, batches, self._request, self._source) or seeded

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        exact = arithmetic is EXACT
        module, dtype = self._single, torch.float32
        if exact and self._double:
            module, dtype = self._double, torch.float64
        given = self._tensors(inputs, dtype)
        mode = nullcontext() if exact else torch_arithmetic.Emulating(arithmetic)
        with _refusing_on_error(), sdpa_kernel(SDPBackend.MATH), mode:
            outputs = module(*given)
        named = zip(self._outputs, outputs, strict=True)
        return {name: output.detach().double().numpy() for name, output in named}

    def flop(self, inputs: Tensors) -> float:
        # PyTorch's FLOP counter fails on a view of a parameter that requires a gradient.
        self._single.requires_grad_(False)
        with sdpa_kernel(SDPBackend.MATH):
            return torch_arithmetic.flop(lambda: self._single(*self._tensors(inputs)))
