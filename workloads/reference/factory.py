"""Makes a fixture of the user's PyTorch module, from a factory, the hub or a file."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.harness import program, tensors
from workloads.harness.tensors import Array, Tensors
from workloads.pytorch import factories
from workloads.pytorch.flat import OutputError
from workloads.reference import images, module_habits, torch_arithmetic, variations
from workloads.reference.arithmetic import EXACT, Arithmetic
from workloads.reference.subject import RefusalError, Request, Subject, photos_for


@contextmanager
def refusing_on_error() -> Iterator[None]:
    """Turns an error in the user's code into a refusal that says what to do."""
    try:
        yield
    except RefusalError:
        raise
    except (factories.FactoryError, OutputError) as error:
        raise RefusalError(str(error)) from error
    except (Exception, SystemExit) as error:
        if program.is_out_of_memory(error):
            raise
        advice = "Correct that"
        if isinstance(error, ImportError):
            advice = "Name the package with --requirements, or add --python pytorch=INTERPRETER"
        message = " ".join(program.described(error).split()).rstrip(".")
        raise RefusalError(f"{message}. {advice}") from error


def _array(tensor: torch.Tensor, floats: torch.dtype = torch.float32) -> Array:
    plain = tensor.detach().cpu()
    values: Array = (plain.to(floats) if plain.is_floating_point() else plain).numpy()
    return values


class Factory(Subject):
    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        torch.set_grad_enabled(False)
        # Fused attention and recurrent layers would hide their matrix multiplications, which could
        # then be neither emulated nor counted.
        torch.backends.mha.set_fastpath_enabled(False)
        torch.backends.mkldnn.enabled = False
        self._request, self._source = request, source
        sizes = {"image_size": request.image_size} if request.image_size else {}
        self._call = factories.Call(
            request.file or "",
            request.factory or "",
            request.seed,
            request.batch,
            sizes | request.axes,
            optional=list(sizes) if (source / "a.npy").exists() else [],
            format=request.format or "torch",
            loading=request.loading,
        )
        with refusing_on_error():
            self._single, examples, self._sized = factories.make(self._call)
            self._examples = {name: _array(tensor) for name, tensor in examples.items()}
            habits = self._habits()
        self._outputs = [f"output_{number}" for number in range(len(habits.places))]
        self.output_labels = dict(zip(self._outputs, habits.places, strict=True))
        changed = [list(examples)[index] for index in habits.changed_inputs]
        self.notes: list[str] = habits.notes + [
            f"the model changes its {name} in place, so PyTorch gets a fresh one before each "
            "pass, outside the timing, and its passes are not queued"
            for name in changed
        ]
        self._variations = list(variations.VARIATIONS)
        # Only a factory draws examples of its own. They are tried first, as they are surely valid.
        self._redraws = self._call.format == "torch"
        self._runs_in_float64 = True
        if not self._sized and not self._follows_rows():
            self._sized = True
            self.notes.append(
                "its inputs do not share a batch axis, so its examples run as they are and count "
                "as --batch samples; give --batch their number, or the factory a parameter `batch`"
            )
        # The workers of any other format read the weights from the model's own files.
        if self._call.format == "torch":
            state = self._single.state_dict()
            weights = {n: _array(t) for n, t in state.items() if isinstance(t, torch.Tensor)}
            tensors.write(shared / "weights.safetensors", weights)
        record = {
            "call": vars(self._call),
            "inputs": list(examples),
            "outputs": self._outputs,
            "changed_inputs": changed,
        }
        (shared / factories.RECORD).write_text(json.dumps(record), encoding="utf-8")

    @property
    def about(self) -> str:  # type: ignore[override]
        precision = "float64" if self._runs_in_float64 else "fp32, since it does not run in float64"
        version = torch.__version__.partition("+")[0]
        return f"the module itself, eagerly, in PyTorch {version}, in {precision}"

    def _habits(self) -> module_habits.Habits:
        return module_habits.inspect(self._single, lambda: self._tensors(self._examples))

    def _tensors(self, inputs: Tensors, dtype: torch.dtype = torch.float32) -> list[torch.Tensor]:
        given = (torch.tensor(inputs[name]) for name in self._examples)
        return [tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in given]

    def _traced(self, inputs: Tensors) -> module_habits.Trace | None:
        """The operators of a pass, or None if the module fails or gives NaN on these inputs."""
        try:
            with module_habits.Trace() as trace, module_habits.ArrayReads(trace):
                outputs = self._single(*self._tensors(inputs))
        except Exception as error:
            if program.is_out_of_memory(error):
                raise
            return None
        return None if any(output.isnan().any() for output in outputs) else trace

    def _follows_rows(self) -> bool:
        """Whether the first axis of the first input is the batch, where others have another length.

        It is not if an output has as many rows as one of those others, as with ids and offsets.
        """
        rows, *others = [len(values) for values in self._examples.values() if values.ndim] or [0]
        if not set(others) - {rows}:
            return True
        lengths = {len(y) for y in self._single(*self._tensors(self._examples)) if y.ndim}
        return rows in lengths or lengths.isdisjoint(others)

    def _without_placeholders(self, examples: Tensors, random: np.random.Generator) -> Tensors:
        varied = variations.varied(examples, self._variations[0], random)
        return {
            name: varied[name] if variations.is_placeholder(name, example) else example
            for name, example in examples.items()
        }

    @cached_property
    def _other_examples(self) -> Tensors | None:
        """The examples that the factory makes from another seed, if they differ only in values."""
        with refusing_on_error():
            drawn = factories.make(replace(self._call, seed=self._call.seed + 1))[1]
        others, examples = {name: _array(t) for name, t in drawn.items()}, self._examples
        if {n: v.shape for n, v in others.items()} != {n: v.shape for n, v in examples.items()}:
            return None
        return None if all(np.array_equal(others[n], examples[n]) for n in examples) else others

    @cached_property
    def _valid_variation(self) -> variations.Variation:
        """The first way of varying the examples that the module accepts a few times running."""
        random = images.stream("b", self._request.seed)
        for variation in self._variations[:-1]:
            tries = (variations.varied(self._examples, variation, random) for _ in range(3))
            if all(map(self._traced, tries)):
                return variation
        return self._variations[-1]

    def _varied(self, random: np.random.Generator) -> Tensors:
        if fresh := factories.fresh_inputs(self._call, self._single, random):
            return {name: _array(tensor) for name, tensor in fresh.items()}
        return variations.varied(self._examples, self._valid_variation, random)

    def _batch(self, which: str, random: np.random.Generator) -> Tensors:
        """A batch of examples. If the factory takes no batch size, variations add rows to it."""
        if which == "a":
            first = self._without_placeholders(self._examples, random)
        elif which == "b" and self._redraws and self._other_examples:
            first = self._without_placeholders(self._other_examples, random)
        else:
            first = self._varied(random)
        batch = self._request.batch
        rows = next((len(values) for values in first.values() if values.ndim), batch)
        if self._sized or rows == batch:
            return first
        parts = [first, *(self._varied(random) for _ in range((batch - 1) // rows))]
        return {
            name: np.concatenate([part[name] for part in parts])[:batch]
            if values.shape[:1] == (rows,)
            else values
            for name, values in first.items()
        }

    def _on_another_branch(self, inputs: Tensors, may_change: bool) -> Tensors:
        """Input b, changed if need be so that the module takes another branch than for input a.

        A trace or an export keeps the branch of input a, so only then does the check expose it.
        """
        self.branch, first = None, self._traced(self.inputs("a", 1)[0])
        if not first or not first.reads:
            return inputs
        for candidate in (inputs, *(variations.far_from(inputs) if may_change else ())):
            if (trace := self._traced(candidate)) and (branch := trace.branch_from(first)):
                self.branch = branch
                return candidate
        return inputs

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        random = images.stream(which, self._request.seed)
        like = self._batch(which, random)
        real = photos_for(like, which, batches, self._request, self._source)
        drawn = real or [like, *(self._batch(which, random) for _ in range(batches - 1))]
        if which == "b" and self._call.format != "hub":
            drawn[0] = self._on_another_branch(drawn[0], may_change=not real)
        return drawn

    def try_other_inputs(self) -> bool:
        if self._redraws and self._other_examples:
            self._redraws = False
        elif len(self._variations) > 1 and self._call.format != "hub":
            del self._variations[0]
            vars(self).pop("_valid_variation", None)
        else:
            return False
        return True

    @cached_property
    def _double(self) -> torch.nn.Module:
        return copy.deepcopy(self._single).double()

    def _run(self, inputs: Tensors, arithmetic: Arithmetic) -> tuple[torch.Tensor, ...]:
        if arithmetic is EXACT and self._runs_in_float64:
            with suppress(RuntimeError, TypeError, NotImplementedError):
                return tuple(self._double(*self._tensors(inputs, torch.float64)))
            self._runs_in_float64 = False
        with nullcontext() if arithmetic is EXACT else torch_arithmetic.Emulating(arithmetic):
            return tuple(self._single(*self._tensors(inputs)))

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        try:
            with refusing_on_error(), sdpa_kernel(SDPBackend.MATH):
                outputs = self._run(inputs, arithmetic)
        except RefusalError as refusal:
            shapes = [[*values.shape] for values in inputs.values()]
            if self._sized or shapes == [[*v.shape] for v in self._examples.values()]:
                raise
            raise RefusalError(
                f"it runs on its examples, but not on inputs of {', '.join(map(str, shapes))}. "
                "Give --batch the examples' size, or give a factory a parameter `batch`. The "
                f"error was: {str(refusal).removesuffix('. Correct that')}"
            ) from refusal
        if len(outputs) != len(self._outputs):
            raise RefusalError(
                "the number of its outputs depends on its input. Return the same tensors each time"
            )
        # An output may be a view of a buffer, which `copy` keeps apart from later passes.
        named = zip(self._outputs, outputs, strict=True)
        return {name: _array(output, torch.float64).copy() for name, output in named}

    def flop(self, inputs: Tensors) -> float:
        # PyTorch's FLOP counter fails on a view of a parameter that requires a gradient.
        for parameter in self._single.parameters():
            parameter.requires_grad_(False)
        with sdpa_kernel(SDPBackend.MATH):
            return torch_arithmetic.flop(lambda: self._single(*self._tensors(inputs)))
