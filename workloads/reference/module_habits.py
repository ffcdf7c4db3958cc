"""Finds what a PyTorch module does besides computing: drawing random numbers, keeping a state,
changing its input, and branching on its input's values."""

import itertools
import os
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from workloads.pytorch.flat import Flat
from workloads.reference.subject import RefusalError

# The operators by which Python code reads a tensor's values.
_READS = ("_local_scalar_dense", "is_nonzero", "equal", "allclose")
_DRAWS = ("bernoulli", "native_dropout", "rand", "normal", "uniform", "multinomial", "exponential")
# A dropout with a low rate often drops nothing, so a module that draws numbers gets many tries.
_TRIES_IF_RANDOM, _TRIES_IF_STATEFUL = 16, 3
_DROPOUTS = {"bernoulli_", "native_dropout"}
# Of a container among a module's attributes, this many members are watched for changes.
_MOST_MEMBERS = 64


def _line_in_model() -> str | None:
    """The innermost line of the user's own code that is running."""
    root = os.environ.get("WORKER_MODEL")
    for frame in reversed(traceback.extract_stack()) if root else ():
        file = Path(frame.filename)
        if file.is_relative_to(root or "") and "site-packages" not in file.parts:
            return f"{file.relative_to(root or '')}, line {frame.lineno}"
    return None


class Trace(TorchDispatchMode):
    """Records the operators of a pass, with their constants and the truth values that it read."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[tuple[Any, ...]] = []
        # By step, the line at which the module read a tensor's value.
        self.reads: dict[int, str | None] = {}
        # The operators that drew random numbers, each with its line.
        self.draws: dict[str, str | None] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, result = func.overloadpacket.__name__, func(*args, **(kwargs or {}))
        if name in _READS:
            self.reads[len(self.steps)] = _line_in_model()
        elif name.startswith(_DRAWS):
            self.draws.setdefault(name, _line_in_model())
        constants = [value for value in args if isinstance(value, int | float)]
        self.steps.append((name, *constants, result if isinstance(result, bool) else None))
        return result

    def branch_from(self, other: "Trace") -> str | None:
        """Where this pass read a value that sent it another way than the other pass."""
        pairs = zip([*self.steps, None], [*other.steps, None], strict=False)
        parting = next((index for index, (a, b) in enumerate(pairs) if a != b), None)
        reads = [step for step in self.reads if parting is not None and step <= parting]
        return (self.reads[reads[-1]] or "in its own code") if reads else None


class ArrayReads(TorchFunctionMode):
    """Adds to a trace the reads by `tolist` and `numpy`, which call no operator."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("tolist", "numpy", "__array__"):
            self._trace.reads[len(self._trace.steps)] = _line_in_model()
        return result


def _same(first: Any, second: Any) -> bool:
    if not (isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)):
        return type(first) is type(second) and first == second
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    return bool(((first == second) | (first.isnan() & second.isnan())).all())


def _snapshots(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        if value.layout == torch.strided and not value.is_quantized:
            yield key, value.clone()
    elif isinstance(value, int | float):
        yield key, value
    elif isinstance(value, tuple | list | dict | deque) and depth < 3:
        yield key, len(value)
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for index, member in itertools.islice(members, _MOST_MEMBERS):
            if not isinstance(member, torch.nn.Parameter):
                yield from _snapshots(f"{key}[{index!r}]", member, depth + 1)


def _state(module: torch.nn.Module) -> dict[str, Any]:
    """Copies of the buffers and the plain attributes, and how often each parameter was written."""
    state: dict[str, Any] = {
        f"parameter {name}": parameter._version for name, parameter in module.named_parameters()
    }
    for name, buffer in module.named_buffers():
        state.update(_snapshots(f"buffer {name}", buffer))
    of_every_module = vars(torch.nn.Module())
    for prefix, layer in module.named_modules():
        for name in vars(layer).keys() - of_every_module.keys():
            key = f"attribute {prefix}.{name}" if prefix else f"attribute {name}"
            state.update(_snapshots(key, vars(layer)[name]))
    return state


def _changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [name for name, value in after.items() if not _same(before.get(name), value)]


def _differ(first: Sequence[torch.Tensor], second: Sequence[torch.Tensor]) -> bool:
    return len(first) != len(second) or not all(map(_same, first, second))


def _random(trace: Trace) -> RefusalError:
    operator, line = next(iter(trace.draws.items()))
    where = f" ({line})" if line else ""
    if operator in _DROPOUTS:
        return RefusalError(
            f"it is random: a dropout{where} is still on after eval(), so its outputs cannot be "
            "checked. Call it with training=self.training"
        )
    return RefusalError(
        f"it is random: it calls {operator.rstrip('_')}{where}, so its outputs cannot be checked. "
        "Make the random numbers one of its inputs"
    )


@dataclass
class Habits:
    # Where each output is in what the module returns.
    places: list[str]
    # The positions of the inputs that a pass changes.
    changed_inputs: list[int]
    notes: list[str] = field(default_factory=list)


def inspect(model: Flat, inputs: Callable[[], list[torch.Tensor]]) -> Habits:
    """Raises RefusalError if the outputs change from call to call. `inputs` makes fresh ones."""
    lazy = torch.nn.parameter.is_lazy
    if any(map(lazy, (*model.parameters(), *model.buffers()))):
        model(*inputs())
    before, given = _state(model.module), inputs()
    versions = [tensor._version for tensor in given]
    with Trace() as trace:
        places = model.output_places(*given)
    habits = Habits(places, [n for n, tensor in enumerate(given) if tensor._version != versions[n]])
    after = _state(model.module)
    if not trace.draws and not _changed(before, after):
        return habits
    # What changes only in the first pass is a cache, so the passes after that are compared.
    first = [output.clone() for output in model(*inputs())]
    # A state that holds only the latest input shows when another input comes between.
    with suppress(RuntimeError, ValueError, AssertionError):
        model(*(x * 0.7 if x.is_floating_point() else x for x in inputs()))
    changing = _changed(after, _state(model.module))
    tries = _TRIES_IF_RANDOM if trace.draws else _TRIES_IF_STATEFUL
    varies = any(_differ(first, model(*inputs())) for _ in range(tries))
    if varies and changing:
        raise RefusalError(
            f"it keeps a state: its {changing[0]} changes on each call, and its outputs with it, "
            "so they cannot be checked. Make the state an input and an output, or stop updating "
            "it after eval()"
        )
    if trace.draws and (varies or _DROPOUTS & trace.draws.keys()):
        raise _random(trace)
    if changing:
        habits.notes.append(
            f"the model's {changing[0]} changes on each call, although its outputs did not in a "
            "few calls; if they do later, its cells will be wrong_output"
        )
    return habits
