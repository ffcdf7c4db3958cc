"""A user's weights file: checked without PyTorch, before any long work, and loaded with it.

`python -m workloads.reference.weights_file FAMILY CONFIG FILE` prints what is wrong with a file.
"""

import importlib
import json
import pickle
import re
import sys
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness import tensors
from workloads.harness.tensors import Tensors
from workloads.models.blueprint import Sizes

_NOT_WEIGHTS = "it is neither a safetensors file nor a state dict saved by PyTorch 1.6 or later"


class WeightsError(Exception):
    """The file does not hold this model's weights."""


class _ShapeReader(pickle.Unpickler):
    """Reads a state dict with an empty array for each tensor. It imports and calls nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name.startswith("_rebuild_tensor"):
            return lambda _storage, _offset, shape, *_: np.broadcast_to(0, shape)
        if module == "torch._utils" and name == "_rebuild_parameter":
            return lambda tensor, *_: tensor
        if module == "torch" and name.endswith("Storage"):
            return None
        raise WeightsError(
            f"it holds pickled code ({module}.{name}), which Fairlap never runs; "
            "save the weights alone, with torch.save(model.state_dict(), FILE)"
        )

    def persistent_load(self, pid: Any) -> None:
        return None


def _state_dict(saved: Any) -> dict[str, Any]:
    """The tensors, out of the wrapper that training scripts put around them."""
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(saved, dict) and isinstance(saved.get(key), dict):
            saved = saved[key]
    if not isinstance(saved, dict):
        raise WeightsError(_NOT_WEIGHTS)
    return {str(name): value for name, value in saved.items() if hasattr(value, "shape")}


def _is_state_dict(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _safetensors_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    # The check runs in the orchestrator's Python, which has this library. PyTorch's environment,
    # which imports this module for `load`, does not.
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(str(path), framework="numpy") as file:
            names = file.keys()
            return {name: tuple(file.get_slice(name).get_shape()) for name in names}
    except SafetensorError as error:
        # That is the library's word for a sound header that does not match the file's length.
        if "incomplete" in str(error).lower():
            raise WeightsError("it is cut short or damaged; copy or download it again") from error
        raise


def _stored_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    if _is_state_dict(path):
        with zipfile.ZipFile(path) as archive:
            member = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            saved = _ShapeReader(archive.open(member)).load()
        return {name: value.shape for name, value in _state_dict(saved).items()}
    return _safetensors_shapes(path)


def _renamed(family: str, stored: dict[str, Any]) -> dict[str, Any]:
    rename = importlib.import_module(f"workloads.models.{family}").canonical_name
    return {
        canonical: value
        for name, value in stored.items()
        if not name.endswith("num_batches_tracked")
        if (canonical := rename(re.sub(r"^(module\.|model\.|_orig_mod\.)+", "", name)))
    }


def check(family: str, config: dict[str, Any], path: Path) -> None:
    try:
        stored = _renamed(family, _stored_shapes(path))
    except WeightsError:
        raise
    except Exception as error:  # Either parser can fail in any way on arbitrary bytes.
        raise WeightsError(f"{_NOT_WEIGHTS}, or it is damaged") from error
    sizes = Sizes(classes=(stored.get("fc.weight") or (None,))[0])
    expected = importlib.import_module(f"workloads.models.{family}").blueprint(config, sizes).shapes
    faults = [
        f"{name} has shape {list(stored[name])}, not {list(shape)}"
        for name, shape in expected.items()
        if name in stored and stored[name] != shape
    ]
    faults += [f"{name} is missing" for name in expected if name not in stored]
    faults += [f"{name} is no part of the model" for name in stored if name not in expected]
    if faults:
        remainder = f" (and {len(faults) - 1} more differences)" if len(faults) > 1 else ""
        raise WeightsError(f"{faults[0]}{remainder}; give weights that were made for this model")


def load(family: str, path: Path) -> Tensors:
    if _is_state_dict(path):
        import torch

        saved = _state_dict(torch.load(path, map_location="cpu", weights_only=True))
        stored = {name: value.detach().float().numpy() for name, value in saved.items()}
    else:
        stored = tensors.read(path)
    return {name: value.astype(np.float32) for name, value in _renamed(family, stored).items()}


if __name__ == "__main__":
    try:
        check(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]))
    except WeightsError as problem:
        sys.exit(str(problem))
