"""Encoder-decoder models of text, for which GenAI has neither a builder nor a kind of model.

The encoder's graph gives the keys and values of each layer's cross-attention. To GenAI, the decoder
is an ordinary one with those as further inputs, so the loop, the cache and the search are its own.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx_ir as ir

from workloads.onnxruntime_genai.builders import stacks
from workloads.onnxruntime_genai.builders.gpt import GptBuilder
from workloads.onnxruntime_genai.files import ENCODER_FILE

# For T5, whose relative positions set no limit to the length.
_LONGEST = 2**20


def _integers(value: int | list[int]) -> str:
    """The builder makes a constant from this name."""
    return f"/model/constants/INT64/{value}"


def _cross_names(layer_id: int) -> list[str]:
    return [f"cross.{layer_id}.key", f"cross.{layer_id}.value"]


class _StackBuilder(GptBuilder):
    stack: stacks.Stack

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.layernorm_attrs["simple"] = getattr(self.stack.final_norm, "bias", None) is None
        gated = hasattr(self.stack.layers[0].mlp, "gate_proj")
        self.mlp_attrs.update(use_proj=gated, use_fc=not gated)
        self.embed_attrs["scale"] = self.stack.embedding_scale
        self._score_bias = ""

    def builder_config(self) -> Any:
        stack, config = self.stack, self.source.config
        mlp = stack.layers[0].mlp
        return SimpleNamespace(
            _name_or_path=config._name_or_path,
            architectures=config.architectures,
            vocab_size=config.vocab_size,
            max_position_embeddings=getattr(config, "max_position_embeddings", _LONGEST) + 1,
            num_hidden_layers=len(stack.layers),
            hidden_size=config.d_model,
            intermediate_size=(mlp.fc1 if hasattr(mlp, "fc1") else mlp.up_proj).out_features,
            num_attention_heads=stack.heads,
            head_dim=stack.head_size,
            hidden_act=stack.activation,
        )

    def add_node(self, operator: str, name: str, *inputs: str, **attributes: Any) -> str:
        """Adds an operator with one output, and returns that output's name."""
        self.make_node(operator, inputs, [f"{name}/output_0"], name=name, **attributes)
        return f"{name}/output_0"

    def add_dense(self, name: str, linear: Any, source: str) -> str:
        last = self.make_matmul(linear, f"{name}/MatMul", source)
        if linear.bias is not None and linear.bias.any():
            self.make_add_bias(linear.bias, f"{name}/Add", f"{last}/output_0")
            last = f"{name}/Add"
        return f"{last}/output_0"

    def add_norm(self, layer_id: int, norm: Any, location: str) -> str:
        """Adds the previous part's result to its input, and normalises the sum."""
        state = self.layernorm_attrs
        self.make_layernorm(layer_id, norm, not state["first_layernorm"], state["simple"], location)
        state["first_layernorm"] = False
        return str(state["output_0"])

    def add_distance_bias(self) -> None:
        """Works out what T5 adds to attention's scores, of shape [1, heads, queries, keys]."""
        name, table = "/model/distance_bias", self.stack.distance_bias
        farthest = table.shape[1] // 2
        self.make_initializer(table[None], "model.distance_bias.weight", to=self.io_dtype)
        row = self.add_node("Gather", f"{name}/row", self.make_positions(), _integers(0))
        queries = self.add_node("Unsqueeze", f"{name}/queries", row, _integers([1]))
        shape = self.add_node("Shape", f"{name}/Shape", self.input_names["attention_mask"])
        total = self.add_node("Gather", f"{name}/total", shape, _integers(1))
        keys = self.add_node("Range", f"{name}/keys", _integers(0), total, _integers(1))
        distances = self.add_node("Sub", f"{name}/Sub", keys, queries)
        shifted = self.add_node("Add", f"{name}/Add", distances, _integers(farthest))
        index = self.add_node(
            "Clip", f"{name}/Clip", shifted, _integers(0), _integers(2 * farthest)
        )
        self._score_bias = self.add_node(
            "Gather", name, "model.distance_bias.weight", index, axis=2
        )

    def add_attention(
        self, name: str, attention: stacks.Attention, inputs: list[str], presents: list[str]
    ) -> str:
        self.make_node(
            "MultiHeadAttention",
            inputs,
            [f"{name}/output_0", *presents],
            name=name,
            domain="com.microsoft",
            num_heads=self.stack.heads,
            scale=float(attention.scale),
        )
        return f"{name}/output_0"

    def add_self_attention(
        self, layer_id: int, attention: stacks.Attention, cache: list[str]
    ) -> None:
        """`cache` names the past keys and values and then the present ones, or is empty.

        No causal mask is needed, because a decoder only ever gets one new token.
        """
        name = f"/model/layers.{layer_id}/attn"
        normalised = self.add_norm(layer_id, attention.norm, "input")
        projected = [
            self.add_dense(f"{name}/{part}", getattr(attention, part), normalised)
            for part in ("query", "key", "value")
        ]
        inputs = [*projected, "", "", self._score_bias, *cache[:2]]
        attended = self.add_attention(name, attention, inputs, cache[2:])
        self.layernorm_attrs["skip_input"] = self.add_dense(
            f"{name}/output", attention.output, attended
        )

    def add_attentions(self, layer_id: int, layer: stacks.Layer) -> None:
        raise NotImplementedError

    def add_stack(self) -> str:
        """Adds everything from the embeddings to the final norm, and returns its output's name."""
        self.weights = self.source
        self.make_embedding(self.stack.embedding)
        if self.stack.position_embeddings is not None:
            self.add_position_embeddings(self.stack.position_embeddings)
        if self.stack.distance_bias is not None:
            self.add_distance_bias()
        for layer_id, layer in enumerate(self.stack.layers):
            self.add_attentions(layer_id, layer)
            self.make_mlp(layer_id, layer.mlp, self.add_norm(layer_id, layer.mlp_norm, "mlp"))
        self.layernorm_attrs["last_layernorm"] = True
        return self.add_norm(self.num_layers, self.stack.final_norm, "final_norm")

    def cross_values(self, layer_id: int, decoder: stacks.Stack) -> list[ir.Value]:
        shape = ["prompts", decoder.heads, "prompt_length", decoder.head_size]
        return [self.make_value(name, self.io_dtype, shape) for name in _cross_names(layer_id)]


class EncoderBuilder(_StackBuilder):
    def __init__(self, model: Any, *arguments: Any) -> None:
        self.stack = stacks.describe(model.get_encoder())
        super().__init__(model, *arguments)
        self.filename = ENCODER_FILE
        # This graph has no output matrix in which to look the embeddings up.
        self.tied_quantized_embeddings = self.tied_unquantized_embeddings = False

    def add_attentions(self, layer_id: int, layer: stacks.Layer) -> None:
        self.add_self_attention(layer_id, layer.attention, cache=[])

    def write(self, out: Path) -> None:
        prompts = self.make_value("input_ids", ir.DataType.INT64, self.input_shapes["input_ids"])
        self.graph.inputs.append(prompts)
        # No prompt is padded, so the mask from which positions are counted is all ones.
        shape = self.add_node("Shape", "/model/mask/Shape", "input_ids")
        self.input_names["attention_mask"] = self.add_node(
            "Expand", "/model/mask", _integers(1), shape
        )
        encoded = self.add_stack()
        decoder = stacks.describe(self.source.get_decoder())
        by_head = _integers([0, 0, decoder.heads, decoder.head_size])
        for layer_id, layer in enumerate(decoder.layers):
            assert layer.cross_attention
            linears = layer.cross_attention.key, layer.cross_attention.value
            for linear, value in zip(linears, self.cross_values(layer_id, decoder), strict=True):
                name = f"/{value.name}"
                split = self.add_node(
                    "Reshape", f"{name}/Reshape", self.add_dense(name, linear, encoded), by_head
                )
                self.make_node("Transpose", [split], [value.name], name=name, perm=[0, 2, 1, 3])
                self.graph.outputs.append(value)
        self.save_model(str(out))


class DecoderBuilder(_StackBuilder):
    def __init__(self, model: Any, *arguments: Any) -> None:
        self.stack = stacks.describe(model.get_decoder())
        super().__init__(model, *arguments)
        # Only the builder's usual attention operator can write into a cache of fixed size.
        self.past_present_share_buffer = False
        if getattr(model.config, "scale_decoder_outputs", False):
            self.lm_head_attrs["scale"] = model.config.d_model**-0.5

    def add_attentions(self, layer_id: int, layer: stacks.Layer) -> None:
        self.add_self_attention(
            layer_id, layer.attention, list(self.make_key_value_cache_names(layer_id))
        )
        attention, name = layer.cross_attention, f"/model/layers.{layer_id}/cross_attn"
        assert attention
        self.graph.inputs.extend(self.cross_values(layer_id, self.stack))
        query = self.add_dense(
            f"{name}/query", attention.query, self.add_norm(layer_id, attention.norm, "cross")
        )
        # A prompt's beams become a sequence of queries, so that they share its keys and values.
        count = self.add_node("Shape", "/model/prompts", _cross_names(0)[0], end=1)
        by_prompt = self.add_node(
            "Concat", "/model/by_prompt", count, _integers([-1, self.q_size]), axis=0
        )
        queries = self.add_node("Reshape", f"{name}/by_prompt", query, by_prompt)
        attended = self.add_attention(name, attention, [queries, *_cross_names(layer_id)], [])
        by_beam = self.add_node(
            "Reshape", f"{name}/by_beam", attended, _integers([-1, 1, self.q_size])
        )
        self.layernorm_attrs["skip_input"] = self.add_dense(
            f"{name}/output", attention.output, by_beam
        )

    def make_model(self, _input_path: str) -> None:
        self.make_inputs_and_outputs()
        self.add_stack()
        bias = getattr(self.source, "final_logits_bias", None)
        bias = bias[0] if bias is not None and bias.any() else None
        self.make_lm_head(SimpleNamespace(weight=self.source.lm_head.weight, bias=bias))

    def update_genai_config(self, genai_config: dict[str, Any]) -> None:
        super().update_genai_config(genai_config)
        genai_config["model"]["decoder_start_token_id"] = self.source.config.decoder_start_token_id
