"""Reads which loss a Keras model was compiled with, and names it as --loss does."""

import json
import mmap
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

# By Keras's names for functions and classes, in lower case and without underscores. One-hot labels
# give the same loss as sparse ones.
_NAMES = {
    "categoricalcrossentropy": "cross-entropy",
    "sparsecategoricalcrossentropy": "cross-entropy",
    "binarycrossentropy": "binary-cross-entropy",
    "bce": "binary-cross-entropy",
    "meansquarederror": "mse",
    "mse": "mse",
}
# The values of a loss's settings with which it is the plain mean that Fairlap computes.
_PLAIN: dict[str, tuple[Any, ...]] = {
    "label_smoothing": (0,),
    "ignore_class": (None,),
    "axis": (-1,),
    "reduction": ("sum_over_batch_size", "auto", "mean", "mean_with_sample_weight"),
}
_MOST_SETTINGS_BYTES = 2**20


def settings_in_hdf5(file: Path) -> Any:
    """The arguments of `compile`, or None. HDF5 keeps that attribute as plain JSON text."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = -1
        while (start := data.find(b'{"loss": ', start + 1)) >= 0:
            text = data[start : start + _MOST_SETTINGS_BYTES].decode(errors="replace")
            with suppress(ValueError, RecursionError):
                settings = json.JSONDecoder().raw_decode(text)[0]
                if "optimizer_config" in settings:
                    return settings
    return None


def _name_and_settings(loss: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(loss, dict):
        return str(loss), {}
    config = loss.get("config")
    if isinstance(config, dict):
        return str(loss["class_name"]), config
    return str(config), {}


def described(settings: Any) -> dict[str, Any] | None:
    """The loss's `name` and `from_logits`, or else `unusable`, with words for what it is.

    `settings` are the arguments of `compile`. None stands for a model that has no loss.
    """
    loss = settings.get("loss") if isinstance(settings, dict) else None
    if not loss:
        return None
    if isinstance(loss, list) and len(loss) == 1:
        (loss,) = loss
    if isinstance(loss, list) or (isinstance(loss, dict) and "class_name" not in loss):
        return {"unusable": "a loss for each output"}
    if settings.get("loss_weights"):
        return {"unusable": "loss_weights"}
    name, config = _name_and_settings(loss)
    is_the_users = isinstance(loss, dict) and not re.match(
        r"(tf_)?keras\b|builtins$", str(loss.get("module", "keras"))
    )
    known = _NAMES.get(name.lower().replace("_", ""))
    if not known or is_the_users:
        return {"unusable": f"the loss {name:.80}"}
    for key, plain in _PLAIN.items():
        if config.get(key, plain[0]) not in plain:
            return {"unusable": f"{name} and {key}={config[key]!r:.40}"}
    return {"name": known, "from_logits": bool(config.get("from_logits"))}
