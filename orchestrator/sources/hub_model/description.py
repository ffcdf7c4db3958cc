"""What a model's settings say about its inputs and its cost, read without any model library."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from orchestrator.domain.catalog import Cost
from orchestrator.domain.errors import UsageError
from orchestrator.sources.hub_model.contents import CONFIG, MODULES, Locate, read_json

Settings = dict[str, Any]

_DEFAULT_TOKENS, _DEFAULT_SIDE = 128, 224
# A model of two parts keeps the settings of each under one of these keys.
_PARTS = ("text_config", "decoder", "vision_config", "encoder")
# These number their positions from two, after the padding token's.
_SKIPS_TWO_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")
# ResNets do about this many FLOPs for each parameter on an image of the default size.
_CONVOLUTION_FLOP_PER_PARAMETER = 320
# About ten seconds of audio, in the positions that a speech encoder makes of them.
_AUDIO_POSITIONS = 500
# As the built-in transformers have it.
_ACTIVATIONS_MB_PER_GFLOP = 5


def _number(settings: Settings, *keys: str) -> int | None:
    """The first of the keys that holds a size. Of a list of sizes, such as a shape, the last."""
    for key in keys:
        value = settings.get(key)
        value = value[-1] if isinstance(value, list) and value else value
        if isinstance(value, int) and 0 < value < 2**31:
            return value
    return None


def _section(settings: Settings, key: str) -> Settings:
    section = settings.get(key)
    return section if isinstance(section, dict) else {}


@dataclass(frozen=True)
class Description:
    # `transformers`, `sentence-transformers` or `timm`.
    library: str
    # config.json, with the settings of the model's parts where it has none of that name itself.
    config: Settings
    # The settings of its image processor or its feature extractor.
    processor: Settings

    @property
    def takes_audio(self) -> bool:
        return "sampling_rate" in self.processor or bool(
            {"num_mel_bins", "conv_dim"} & {*self.config}
        )

    @property
    def takes_waveform(self) -> bool:
        """Whether it takes the audio's samples themselves, and not a spectrogram."""
        return "conv_dim" in self.config

    @property
    def takes_images(self) -> bool:
        signs = {"image_size", "num_channels", "backbone", "backbone_config", "input_size"}
        return not self.takes_audio and bool(signs & {*self.config} or "size" in self.processor)

    @property
    def takes_tokens(self) -> bool:
        # The vocabulary of a speech model that has no decoder is that of its output.
        if self.takes_audio and not self.config.get("is_encoder_decoder"):
            return False
        return "vocab_size" in self.config or "text_config" in self.config

    @property
    def image_size(self) -> int | None:
        if not self.takes_images:
            return None
        processor = self.processor
        cropped = _section(processor, "crop_size") if processor.get("do_center_crop", 1) else {}
        return (
            _number(cropped, "height")
            or _number(_section(processor, "size"), "height", "shortest_edge")
            or _number(processor, "crop_size", "size")
            or _number(self.config, "input_size", "image_size")
            or _DEFAULT_SIDE
        )

    @property
    def longest(self) -> int | None:
        if not self.takes_tokens:
            return None
        keys = ("max_target_positions", "max_position_embeddings", "n_positions")
        positions = _number(self.config, *keys)
        if positions and self.config.get("model_type") in _SKIPS_TWO_POSITIONS:
            return positions - 2
        return positions

    @property
    def sequence_length(self) -> int | None:
        return min(_DEFAULT_TOKENS, self.longest or _DEFAULT_TOKENS) if self.takes_tokens else None

    def _flop(self, parameters: int) -> float:
        """Two for each parameter, at each position at which it is applied."""
        config, side = self.config, self.image_size or 0
        if side and not _number(config, "patch_size"):
            return _CONVOLUTION_FLOP_PER_PARAMETER * parameters * (side / _DEFAULT_SIDE) ** 2
        positions = [self.sequence_length] if self.sequence_length else []
        if side:
            positions.append((side // (_number(config, "patch_size") or 1)) ** 2)
        if self.takes_audio:
            positions.append(_number(config, "max_source_positions") or _AUDIO_POSITIONS)
        width = _number(config, "hidden_size", "d_model", "n_embd", "dim") or 0
        table = min(parameters, width * (_number(config, "vocab_size") or 0))
        # Looking a token up is free, but a language model's head multiplies by the same table.
        has_head = any(word in str(config.get("architectures")) for word in ("LM", "Generation"))
        head = table * (self.sequence_length or 0) if has_head else 0
        return 2 * ((parameters - table) * sum(positions) / len(positions) + head)

    def cost(self, weights_bytes: int) -> Cost:
        is_half = "16" in str(self.config.get("dtype") or self.config.get("torch_dtype"))
        parameters = weights_bytes // (2 if is_half else 4)
        gflop = self._flop(parameters) / 1e9
        return Cost(
            parameters=parameters, gflop=gflop, activations_mb=_ACTIVATIONS_MB_PER_GFLOP * gflop
        )


def _check_code_is_its_own(config: Settings) -> None:
    for reference in _section(config, "auto_map").values():
        if isinstance(reference, str) and "--" in reference:
            other = reference.partition("--")[0]
            raise UsageError(
                f"its code is in another repository, {other:.100}, which workers cannot reach. Put "
                f"the model and that code into one folder, remove '{other:.100}--' from {CONFIG}, "
                "and give the folder"
            )


def describe(folder: str, names: Collection[str], locate: Locate, with_code: bool) -> Description:
    """`folder` is that of the model's first module."""

    def read(file: str) -> Settings:
        name = str(PurePosixPath(folder, file))
        return read_json(locate(name), name) if name in names else {}

    config = read(CONFIG)
    if with_code:
        _check_code_is_its_own(config)
    library = "transformers"
    if MODULES in names:
        library = "sentence-transformers"
    elif "architecture" in config and "architectures" not in config:
        library, config = "timm", {"input_size": _DEFAULT_SIDE} | config
    merged = config | _section(config, "pretrained_cfg")
    for part in _PARTS:
        merged = _section(config, part) | merged
    combined = read("processor_config.json")
    processor = _section(combined, "image_processor") | _section(combined, "feature_extractor")
    description = Description(library, merged, read("preprocessor_config.json") | processor)
    if not (description.takes_tokens or description.takes_images or description.takes_audio):
        raise UsageError(
            f"its {CONFIG} describes no model of text, images or audio, so Fairlap cannot make its "
            "inputs. Write a factory that loads it and gives example inputs"
        )
    return description
