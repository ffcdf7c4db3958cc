"""Valid random inputs for a hub model, under the names that its library gives them."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from workloads.harness.tensors import Array, Tensors
from workloads.pytorch.loaders.call import Call, FactoryError

# Ten seconds at 16 kHz, and the frames that a spectrogram has of them.
_SAMPLES, _FRAMES = 160_000, 1000
# A model of two parts keeps the settings of each under one of these names.
_TEXT_PARTS, _OTHER_PARTS = ("text_config", "decoder"), ("vision_config", "encoder")


def image_size(call: Call) -> int | None:
    return call.sizes.get("image_size") or call.loading["image_size"]


def _setting(config: Any, name: str, parts: tuple[str, ...]) -> Any:
    holders = (config, *(getattr(config, part, None) for part in parts))
    values = (getattr(holder, name, None) for holder in holders)
    return next((value for value in values if value is not None), None)


@dataclass(frozen=True)
class _Vocabulary:
    config: Any

    def special(self, role: str) -> int | None:
        token = _setting(self.config, f"{role}_token_id", _TEXT_PARTS)
        token = token[0] if isinstance(token, list) and token else token
        return token if isinstance(token, int) and 0 <= token < self.size else None

    @property
    def size(self) -> int:
        return int(_setting(self.config, "vocab_size", _TEXT_PARTS))

    def words(self, shape: tuple[int, int], stream: np.random.Generator) -> Array:
        """Random tokens, without those that mark a place in a sentence."""
        marks = [self.special(role) for role in ("pad", "bos", "eos")]
        ordinary = np.setdiff1d(np.arange(self.size), [m for m in marks if m is not None])
        return stream.choice(ordinary, shape).astype(np.int64)


def _sentences(
    vocabulary: _Vocabulary, call: Call, stream: np.random.Generator, fill_first_row: bool
) -> Tensors:
    """Each row is between half and all of the length, and is padded at its end."""
    length = call.sizes["sequence_length"]
    ids = vocabulary.words((call.batch, length), stream)
    lengths = stream.integers((length + 1) // 2, length, call.batch, endpoint=True)
    if fill_first_row:
        lengths[0] = length
    mask = np.arange(length) < lengths[:, None]
    # Some heads read the state at the token that ends the sentence.
    if (end := vocabulary.special("eos")) is not None and length > 2:
        ids[np.arange(call.batch), lengths - 1] = end
    ids[~mask] = vocabulary.special("pad") or 0
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
    if (_setting(vocabulary.config, "type_vocab_size", _TEXT_PARTS) or 0) > 1:
        inputs["token_type_ids"] = np.zeros_like(ids)
    return inputs


def _decoded_so_far(vocabulary: _Vocabulary, call: Call, stream: np.random.Generator) -> Tensors:
    ids = vocabulary.words((call.batch, call.sizes["sequence_length"]), stream)
    if (start := vocabulary.special("decoder_start")) is not None and ids.shape[1] > 1:
        ids[:, 0] = start
    return {"decoder_input_ids": ids}


def _images(channels: int, call: Call, stream: np.random.Generator) -> Tensors:
    side = image_size(call) or 0
    return {
        "pixel_values": stream.standard_normal((call.batch, channels, side, side), np.float32),
        "pixel_mask": np.ones((call.batch, side, side), np.int64),
    }


def _audio(config: Any, name: str, call: Call, stream: np.random.Generator) -> Tensors:
    bins = _setting(config, "num_mel_bins", _OTHER_PARTS)
    positions = _setting(config, "max_source_positions", _OTHER_PARTS)
    shape: tuple[int, ...]
    if call.loading["takes_waveform"]:
        shape = (call.sizes.get("samples", _SAMPLES),)
    elif bins and positions:
        # Whisper's encoder makes one position of two frames, and takes no other length.
        shape = (bins, 2 * positions)
    else:
        features = bins or _setting(config, "feature_projection_input_dim", _OTHER_PARTS)
        features = features or _setting(config, "input_feat_per_channel", _OTHER_PARTS) or 1
        shape = (_setting(config, "max_length", _OTHER_PARTS) or _FRAMES, features)
    return {name: stream.standard_normal((call.batch, *shape), np.float32)}


def _for_transformer(
    model: Any, call: Call, stream: np.random.Generator, fill_first_row: bool
) -> Tensors:
    config, accepted = model.config, inspect.signature(model.forward).parameters
    vocabulary = _Vocabulary(config)
    inputs: Tensors = {}
    if "sequence_length" in call.sizes and "input_ids" in accepted:
        inputs |= _sentences(vocabulary, call, stream, fill_first_row)
    if image_size(call):
        inputs |= _images(_setting(config, "num_channels", _OTHER_PARTS) or 3, call, stream)
    if call.loading["takes_audio"]:
        name = "input_values" if "input_values" in accepted else "input_features"
        inputs |= _audio(config, name, call, stream)
    # A classifier on an encoder and a decoder makes the decoder's input itself.
    classifies = type(model).__name__.endswith(("Classification", "QuestionAnswering"))
    if "sequence_length" in call.sizes and not classifies:
        inputs |= _decoded_so_far(vocabulary, call, stream)
    inputs = {name: values for name, values in inputs.items() if name in accepted}
    if not inputs:
        raise FactoryError(
            f"Fairlap cannot make the input {model.main_input_name} of {type(model).__name__}. "
            "Write a factory that loads the model and gives example inputs"
        )
    return inputs


def draw(
    model: Any, call: Call, stream: np.random.Generator, fill_first_row: bool
) -> dict[str, torch.Tensor]:
    """With `fill_first_row`, one sentence has no padding, as in a batch that a tokeniser padded."""
    if call.loading["library"] == "timm":
        channels = model.pretrained_cfg["input_size"][0]
        inputs = {"pixel_values": _images(channels, call, stream)["pixel_values"]}
    else:
        transformer = getattr(model, "transformers_model", model)
        inputs = _for_transformer(transformer, call, stream, fill_first_row)
    return {name: torch.from_numpy(values) for name, values in inputs.items()}
