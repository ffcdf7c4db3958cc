"""Reads the description of the layers in a .keras file, which is JSON. Nothing in it is run."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.domain.errors import UsageError

_CONFIG = "config.json"
_MOST_CONFIG_BYTES = 100_000_000
# The packages whose layers Keras itself loads in its safe mode.
_KERAS_PACKAGES = ("keras", "keras_hub", "keras_cv", "keras_nlp")
_SAVE_AGAIN = "Save it again with model.save, or download it again"


def _objects(root: Any) -> Iterator[dict[str, Any]]:
    """Every layer and function that the description names, without those used only to train."""
    pending = [root]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            if isinstance(value.get("class_name"), str):
                yield value
            pending += reversed([item for key, item in value.items() if key != "compile_config"])
        elif isinstance(value, list):
            pending += reversed(value)


def read_config(file: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.getinfo(_CONFIG).file_size > _MOST_CONFIG_BYTES:
                raise UsageError(
                    f"its {_CONFIG} is over {_MOST_CONFIG_BYTES // 10**6} MB. Check that it is the "
                    "right file"
                )
            config = json.loads(archive.read(_CONFIG))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise UsageError(f"it is cut short, damaged or not a Keras file. {_SAVE_AGAIN}") from None
    except KeyError:
        raise UsageError(f"it is a zip archive without Keras's {_CONFIG}. {_SAVE_AGAIN}") from None
    if not (isinstance(config, dict) and isinstance(config.get("config"), dict)):
        raise UsageError(f"its {_CONFIG} describes no model. {_SAVE_AGAIN}")
    return config


def has_lambda(config: dict[str, Any]) -> bool:
    """Whether the file holds Python bytecode, as a Lambda layer does."""
    return any(item["class_name"] == "__lambda__" for item in _objects(config))


def custom_classes(config: dict[str, Any]) -> list[str]:
    """The classes that come from the user's own code."""
    names = (
        item["class_name"]
        for item in _objects(config)
        if item.get("registered_name")
        and item["class_name"] != "function"
        and str(item.get("module")).partition(".")[0] not in _KERAS_PACKAGES
    )
    return list(dict.fromkeys(names))


def input_shapes(config: dict[str, Any]) -> list[list[Any]]:
    """The shapes of the model's own Input layers, with None for a dynamic axis."""
    layers = config["config"].get("layers")
    shapes = (
        layer["config"].get("batch_shape")
        for layer in (layers if isinstance(layers, list) else [])
        if isinstance(layer, dict)
        and layer.get("class_name") == "InputLayer"
        and isinstance(layer.get("config"), dict)
    )
    return [shape for shape in shapes if isinstance(shape, list)]
