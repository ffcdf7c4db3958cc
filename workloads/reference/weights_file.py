"""A user's weights file: checked without PyTorch, before any long work, and loaded with it.

`python -m workloads.reference.weights_file FAMILY CONFIG FILE` prints what is wrong with a file.
If FILE is `-`, the shapes of the file's tensors come as a JSON object on standard input.
"""

import importlib
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness import tensors
from workloads.harness.tensors import Tensors
from workloads.models.blueprint import Sizes
from workloads.reference import checkpoint_shapes

_NOT_WEIGHTS = "it is neither a safetensors file nor a state dict saved by PyTorch"
# Training scripts put a state dict at most this many dictionaries deep.
_DEEPEST = 3
_MOST_NAMED = 6


class WeightsError(Exception):
    """The file does not hold this model's weights."""


def _state_dicts(
    saved: Any, is_tensor: Callable[[Any], bool], place: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Each dictionary of tensors in a checkpoint, after the keys under which it is stored."""
    if not isinstance(saved, dict | list | tuple) or len(place) > _DEEPEST:
        return
    items = list(saved.items() if isinstance(saved, dict) else enumerate(saved[:_MOST_NAMED]))
    if found := {
        name: value for name, value in items if isinstance(name, str) and is_tensor(value)
    }:
        yield place, found
    for key, value in items:
        yield from _state_dicts(value, is_tensor, (*place, str(key)))


def _prefixes(names: Collection[str]) -> list[str]:
    """The starts that many of the names share, such as `backbone.`, and first the empty one."""
    starts = Counter(name[: dot.end()] for name in names for dot in re.finditer(r"\.", name))
    return ["", *(start for start, count in starts.items() if 4 * count >= len(names))]


def _renamed(family: str, stored: dict[str, Any], prefix: str) -> dict[str, Any]:
    rename = importlib.import_module(f"workloads.models.{family}").canonical_name
    wrappers = re.compile(r"^(module\.|model\.|_orig_mod\.)+")
    return {
        canonical: value
        for name, value in stored.items()
        if not name.endswith("num_batches_tracked")
        if (canonical := rename(wrappers.sub("", name.removeprefix(prefix))))
    }


def _expected(family: str, config: dict[str, Any], classes: int | None = None) -> dict[str, Any]:
    module = importlib.import_module(f"workloads.models.{family}")
    return dict(module.blueprint(config, Sizes(classes=classes)).shapes)


def _weights(
    family: str, config: dict[str, Any] | None, saved: Any, is_tensor: Callable[[Any], bool]
) -> dict[str, Any]:
    """The tensors by our names, from the state dict and the prefix that suit the model best."""
    expected = _expected(family, config) if config else {}
    # A moving average of the weights is taken only if the weights themselves suit the model less.
    state_dicts = sorted(
        _state_dicts(saved, is_tensor), key=lambda found: "ema" in ".".join(found[0]).lower()
    )
    readings = (
        _renamed(family, stored, prefix)
        for _, stored in state_dicts
        for prefix in _prefixes(stored)
    )
    return max(readings, key=lambda reading: len(reading.keys() & expected.keys()), default={})


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)


def _listed(names: Collection[object]) -> str:
    shown = [str(name)[:80] for name in list(names)[:_MOST_NAMED]]
    rest = len(names) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")


def _contents(saved: Any) -> str:
    """The keys that were found, in words."""
    place, largest = max(_state_dicts(saved, _is_array), key=lambda f: len(f[1]), default=((), {}))
    parts = []
    if isinstance(saved, dict) and saved and (place or not largest):
        parts.append(f"its keys are {_listed(saved)}")
    starts = {re.sub(r"\..*", ".*", name): None for name in largest}
    under = f" under {'/'.join(place)}" if place else ""
    parts.append(f"its tensors{under} are {_listed(starts)}" if largest else "it has no tensors")
    return ", and ".join(parts)


def _safetensors_shapes(path: Path) -> dict[str, list[int]]:
    # The check runs in the orchestrator's Python, which has this library. PyTorch's environment,
    # which imports this module for `load`, does not.
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(str(path), framework="numpy") as file:
            names = file.keys()
            return {name: file.get_slice(name).get_shape() for name in names}
    except SafetensorError as error:
        # That is the library's word for a sound header that does not match the file's length.
        if "incomplete" in str(error).lower():
            raise WeightsError("it is cut short or damaged; copy or download it again") from error
        raise


def _of_shapes(shapes: dict[str, list[int]]) -> Tensors:
    return {name: np.broadcast_to(0, shape) for name, shape in shapes.items()}


def _check_saved(family: str, config: dict[str, Any], saved: Any) -> None:
    stored = {n: values.shape for n, values in _weights(family, config, saved, _is_array).items()}
    expected = _expected(family, config, (stored.get("fc.weight") or (None,))[0])
    advice = "give weights that were made for this model"
    if stored.keys().isdisjoint(expected):
        raise WeightsError(
            f"it has none of this model's tensors, such as {next(iter(expected))}: "
            f"{_contents(saved)}; {advice}"
        )
    faults = [
        f"{name} has shape {list(stored[name])}, not {list(shape)}"
        for name, shape in expected.items()
        if name in stored and stored[name] != shape
    ]
    missing = [f"{name} is missing" for name in expected if name not in stored]
    faults += missing + [
        f"{name} is no part of the model" for name in stored if name not in expected
    ]
    if faults:
        remainder = f" (and {len(faults) - 1} more differences)" if len(faults) > 1 else ""
        found = f"; {_contents(saved)}" if missing else ""
        raise WeightsError(f"{faults[0]}{remainder}{found}; {advice}")


def check(family: str, config: dict[str, Any], path: Path) -> None:
    try:
        if checkpoint_shapes.is_checkpoint(path):
            saved = checkpoint_shapes.read(path)
        else:
            saved = _of_shapes(_safetensors_shapes(path))
    except WeightsError:
        raise
    except checkpoint_shapes.PickledCodeError as error:
        raise WeightsError(
            f"it holds pickled code ({error}), which Fairlap never runs; "
            "save the weights alone, with torch.save(model.state_dict(), FILE)"
        ) from error
    except Exception as error:  # Either parser can fail in any way on arbitrary bytes.
        raise WeightsError(f"{_NOT_WEIGHTS}, or it is damaged") from error
    _check_saved(family, config, saved)


def load(family: str, path: Path, config: dict[str, Any] | None = None) -> Tensors:
    """Without the model's `config`, the first state dict in the file is taken."""
    if not checkpoint_shapes.is_checkpoint(path):
        stored = _weights(family, config, tensors.read(path), _is_array)
        return {name: values.astype(np.float32) for name, values in stored.items()}
    import torch

    def is_plain_tensor(value: Any) -> bool:
        is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
        return is_dense and not (value.is_quantized or value.is_meta or value.is_nested)

    saved = torch.load(path, map_location="cpu", weights_only=True)
    chosen = _weights(family, config, saved, is_plain_tensor)
    return {name: np.array(values.detach().float().numpy()) for name, values in chosen.items()}


if __name__ == "__main__":
    try:
        if sys.argv[3] == "-":
            _check_saved(sys.argv[1], json.loads(sys.argv[2]), _of_shapes(json.load(sys.stdin)))
        else:
            check(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]))
    except WeightsError as problem:
        sys.exit(str(problem))
