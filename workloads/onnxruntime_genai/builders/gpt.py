"""GPT-2, GPT-J and BioGPT, which GenAI's model builder lacks, put together from its own parts.

They therefore get the same fused attention, shared cache buffer and quantisation as its models.
"""

from types import SimpleNamespace
from typing import Any

import onnx_ir as ir
from onnxruntime_genai.models.builders import PhiModel

from workloads.onnxruntime_genai.builders.common import CommonSteps

_INT64 = ir.DataType.INT64


class GptBuilder(CommonSteps):
    """A decoder with layer norms and feed-forward layers that have no gate."""

    # GenAI's name for any decoder whose inputs and outputs are the builder's.
    genai_type = "decoder"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.layernorm_attrs["simple"] = False
        self.mlp_attrs.update(use_proj=False, use_fc=True)
        self.attention_attrs.update(rope=False, use_rope_in_attn=False)

    def make_model(self, input_path: str) -> None:
        self.make_inputs_and_outputs()
        self.weights = self.load_weights(input_path)
        self.make_preprocessing_nodes()
        self.make_embedding(self.weights.get_input_embeddings().weight)
        final_norm = self.make_body(self.weights.base_model)
        self.make_layernorm(
            self.num_layers,
            final_norm,
            skip=True,
            simple=self.layernorm_attrs["simple"],
            location="final_norm",
        )
        self.make_lm_head(self.weights.get_output_embeddings())

    def make_body(self, body: Any) -> Any:
        """Adds what lies between the embeddings and the final norm, and returns that norm."""
        raise NotImplementedError

    def make_positions(self) -> str:
        """Adds the positions of the new tokens, of shape [batch, length], and returns their name.

        They follow from the attention mask. GenAI can pass them as an input, but moves that input
        when a generator is reused, which a CUDA graph would not notice.
        """
        name, constant = "/model/positions", "/model/constants/INT64"
        self.make_shape(f"{name}/Shape", self.input_names["input_ids"], [2])
        shape_and_axis = [f"{name}/Shape/output_0", f"{constant}/1"]
        self.make_gather(f"{name}/length", shape_and_axis, _INT64, [], axis=0)
        limits = [f"{name}/length/output_0", f"{constant}/0", f"{constant}/-1"]
        self.make_range(f"{name}/countdown", limits, _INT64, ["sequence_length"])
        mask_and_axis = [self.input_names["attention_mask"], f"{constant}/[1]"]
        self.make_node("ReduceSum", mask_and_axis, [f"{name}/total"], name=f"{name}/ReduceSum")
        terms = [f"{name}/total", f"{name}/countdown/output_0"]
        self.make_sub(name, terms, _INT64, ["batch_size", "sequence_length"])
        return f"{name}/output_0"

    def add_position_embeddings(self, table: Any) -> None:
        name, shape = "/model/embed_positions", self.make_hidden_state_shape()
        self.make_initializer(table, "model.embed_positions.weight", to=self.io_dtype)
        lookup = ["model.embed_positions.weight", self.make_positions()]
        self.make_gather(f"{name}/Gather", lookup, self.io_dtype, shape, axis=0)
        terms = [self.layernorm_attrs["root_input"], f"{name}/Gather/output_0"]
        self.make_add(name, terms, self.io_dtype, shape)
        self.layernorm_attrs.update(root_input=f"{name}/output_0", skip_input=f"{name}/output_0")


def _linear(convolution: Any) -> SimpleNamespace:
    """GPT-2 stores its matrices transposed."""
    return SimpleNamespace(weight=convolution.weight.T, bias=convolution.bias)


def _with_llama_names(config: Any) -> Any:
    config.intermediate_size = config.n_inner or 4 * config.n_embd
    config.hidden_act = config.activation_function
    return config


class Gpt2Builder(GptBuilder):
    def builder_config(self) -> Any:
        return _with_llama_names(self.source.config)

    def make_body(self, body: Any) -> Any:
        self.add_position_embeddings(body.wpe.weight)
        for index, block in enumerate(body.h):
            joined = _linear(block.attn.c_attn)
            query, key, value = (
                SimpleNamespace(weight=weight, bias=bias)
                for weight, bias in zip(joined.weight.chunk(3), joined.bias.chunk(3), strict=True)
            )
            output = _linear(block.attn.c_proj)
            layer = SimpleNamespace(
                input_layernorm=block.ln_1,
                self_attn=SimpleNamespace(q_proj=query, k_proj=key, v_proj=value, o_proj=output),
                post_attention_layernorm=block.ln_2,
                mlp=SimpleNamespace(fc1=_linear(block.mlp.c_fc), fc2=_linear(block.mlp.c_proj)),
            )
            self.attention_attrs["scale"] = float(block.attn.scaling)
            self.make_layer(index, layer)
        return body.ln_f


class GptJBuilder(GptBuilder):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.attention_attrs.update(rope=True, use_rope_in_attn=True)
        self.rope_attrs["interleaved"] = 1

    def builder_config(self) -> Any:
        config = _with_llama_names(self.source.config)
        config.partial_rotary_factor = config.rotary_dim * config.n_head / config.n_embd
        return config

    def make_body(self, body: Any) -> Any:
        for index, block in enumerate(body.h):
            mlp = SimpleNamespace(fc1=block.mlp.fc_in, fc2=block.mlp.fc_out)
            layer = SimpleNamespace(input_layernorm=block.ln_1, self_attn=block.attn, mlp=mlp)
            # Like Phi, it runs attention and the feed-forward layer side by side after one norm.
            PhiModel.make_layer(self, index, layer)
        return body.ln_f


class BioGptBuilder(GptBuilder):
    def make_body(self, body: Any) -> Any:
        self.add_position_embeddings(body.embed_positions.weight[body.embed_positions.offset :])
        for index, block in enumerate(body.layers):
            layer = SimpleNamespace(
                input_layernorm=block.self_attn_layer_norm,
                self_attn=block.self_attn,
                post_attention_layernorm=block.final_layer_norm,
                mlp=block,
            )
            self.make_layer(index, layer)
        return body.layer_norm
