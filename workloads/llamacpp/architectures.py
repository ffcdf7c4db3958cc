"""For each architecture of transformers, its settings and tensors as llama.cpp expects them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gguf

from workloads.harness.adapter import UnsupportedError
from workloads.harness.tensors import Array
from workloads.llamacpp.gguf_file import WINDOW_KEY
from workloads.llamacpp.rotary import Rotary, interleaved


class Architecture:
    kind: ClassVar[gguf.MODEL_ARCH]
    # transformers' values for the keys that a config.json may leave out.
    defaults: ClassVar[dict[str, Any]] = {}
    # The settings that llama.cpp's code fixes, each with the values that mean what it does.
    fixed: ClassVar[dict[str, tuple[object, ...]]] = {}
    # Whether the matrices of its layers are stored with their inputs along the first axis.
    stores_transposed = False
    # The config's key for the number of layers.
    layers_key = "num_hidden_layers"

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = {**self.defaults, **config}
        for key, allowed in self.fixed.items():
            if config.get(key, allowed[0]) not in allowed:
                raise UnsupportedError(
                    f"llama.cpp runs {config['model_type']} only with {key}={allowed[0]}, and this "
                    f"model has {config[key]}; measure it in another engine"
                )

    @property
    def layers(self) -> int:
        return int(self.config[self.layers_key])

    @property
    def ties_embeddings(self) -> bool:
        return bool(self.config.get("tie_word_embeddings"))

    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Writes the settings that llama.cpp reads for this architecture."""
        raise NotImplementedError

    def adjusted(self, name: str, values: Array) -> Array:
        """A tensor's values as llama.cpp uses them, in the same shape. `name` is GGUF's."""
        return values

    def extra_tensors(self) -> dict[str, Array]:
        return {}


class _RotaryDecoder(Architecture):
    """Llama and its relatives, with RMS norm, rotary positions and a gated feed-forward block."""

    defaults: ClassVar = {"rms_norm_eps": 1e-6, "max_position_embeddings": 32_768}
    fixed: ClassVar = {"hidden_act": ("silu", "swish")}

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(config)
        self.heads = config["num_attention_heads"]
        self.key_heads = self.config.get("num_key_value_heads") or self.heads
        self._head_size = self.config.get("head_dim") or config["hidden_size"] // self.heads
        self._rotary = Rotary(self.config, self._head_size)

    def describe(self, writer: gguf.GGUFWriter) -> None:
        config = self.config
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.key_heads)
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        self._rotary.describe(writer)
        if config.get("sliding_window") and config.get("use_sliding_window", True):
            writer.add_uint32(WINDOW_KEY, config["sliding_window"])

    def extra_tensors(self) -> dict[str, Array]:
        divisors = self._rotary.divisors()
        return {} if divisors is None else {"rope_freqs.weight": divisors}


class Llama(_RotaryDecoder):
    kind = gguf.MODEL_ARCH.LLAMA

    def adjusted(self, name: str, values: Array) -> Array:
        if ".attn_q." in name:
            return interleaved(values, self.heads)
        return interleaved(values, self.key_heads) if ".attn_k." in name else values


class Mistral(Llama):
    defaults: ClassVar = Llama.defaults | {"num_key_value_heads": 8, "sliding_window": 4096}


class Qwen2(_RotaryDecoder):
    kind = gguf.MODEL_ARCH.QWEN2
    defaults: ClassVar = _RotaryDecoder.defaults | {"use_sliding_window": False}


class Qwen3(_RotaryDecoder):
    kind = gguf.MODEL_ARCH.QWEN3
    defaults: ClassVar = Qwen2.defaults | {"head_dim": 128}
    fixed: ClassVar = _RotaryDecoder.fixed | {"attention_bias": (False,)}


class Phi3(_RotaryDecoder):
    kind = gguf.MODEL_ARCH.PHI3
    defaults: ClassVar = _RotaryDecoder.defaults | {"rms_norm_eps": 1e-5}


class Gpt2(Architecture):
    kind = gguf.MODEL_ARCH.GPT2
    defaults: ClassVar = {
        **{"n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12, "vocab_size": 50_257},
        **{"layer_norm_epsilon": 1e-5, "tie_word_embeddings": True},
    }
    fixed: ClassVar = {
        "activation_function": ("gelu_new", "gelu_pytorch_tanh", "gelu_fast"),
        "scale_attn_weights": (True,),
        "scale_attn_by_inverse_layer_idx": (False,),
    }
    stores_transposed = True
    layers_key = "n_layer"

    def describe(self, writer: gguf.GGUFWriter) -> None:
        config = self.config
        writer.add_context_length(config["n_positions"])
        writer.add_embedding_length(config["n_embd"])
        writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
        writer.add_head_count(config["n_head"])
        writer.add_layer_norm_eps(config["layer_norm_epsilon"])


class T5(Architecture):
    kind = gguf.MODEL_ARCH.T5
    defaults: ClassVar = {"relative_attention_num_buckets": 32, "layer_norm_epsilon": 1e-6}
    fixed: ClassVar = {
        "feed_forward_proj": ("relu", "gated-gelu"),
        "relative_attention_max_distance": (128,),
    }
    layers_key = "num_layers"

    @property
    def _decoder_layers(self) -> int:
        return int(self.config.get("num_decoder_layers") or self.layers)

    @property
    def ties_embeddings(self) -> bool:
        return True

    def describe(self, writer: gguf.GGUFWriter) -> None:
        config = self.config
        if self._decoder_layers != self.layers:
            raise UnsupportedError(
                "Fairlap converts T5 for llama.cpp only if its encoder and decoder have the same "
                "number of layers; measure it in another engine"
            )
        writer.add_context_length(config.get("n_positions", 512))
        writer.add_embedding_length(config["d_model"])
        writer.add_feed_forward_length(config["d_ff"])
        writer.add_head_count(config["num_heads"])
        writer.add_key_length(config["d_kv"])
        writer.add_value_length(config["d_kv"])
        writer.add_layer_norm_rms_eps(config["layer_norm_epsilon"])
        writer.add_relative_attn_buckets_count(config["relative_attention_num_buckets"])
        writer.add_decoder_start_token_id(config["decoder_start_token_id"])

    def adjusted(self, name: str, values: Array) -> Array:
        # The first T5 scales the decoder's output, and llama.cpp does not. That leaves its greedy
        # tokens right and its probabilities wrong, so the scale goes into the last norm.
        is_first_version = self.config.get("tie_word_embeddings") is not False
        is_scaled = self.config.get("scale_decoder_outputs", is_first_version)
        if name == "dec.output_norm.weight" and is_scaled:
            return values * float(self.config["d_model"] ** -0.5)
        return values


# By `model_type`. manifest.yaml lists the same names, so that others are refused in planning.
ARCHITECTURES: dict[str, type[Architecture]] = {
    **{"gpt2": Gpt2, "llama": Llama, "mistral": Mistral, "phi3": Phi3},
    **{"qwen2": Qwen2, "qwen3": Qwen3, "t5": T5},
}


def architecture_of(config: Mapping[str, Any]) -> Architecture:
    name = config.get("model_type")
    if name not in ARCHITECTURES:
        raise UnsupportedError(
            f"Fairlap cannot run {name} in llama.cpp, only {', '.join(ARCHITECTURES)}; measure it "
            "in another engine"
        )
    return ARCHITECTURES[name](config)
