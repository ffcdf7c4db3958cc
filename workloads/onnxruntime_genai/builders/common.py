"""What Fairlap changes in GenAI's model builder, for every architecture."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnxruntime.quantization import matmul_nbits_quantizer as nbits
from onnxruntime_genai.models.builders import Model

from workloads.harness.adapter import UnsupportedError
from workloads.onnxruntime_genai.files import END_LOGIT


class CommonSteps(Model):
    """A builder's base class. It goes before one of GenAI's builders among the bases."""

    def __init__(
        self, model: Any, io_dtype: Any, weight_dtype: Any, device: str, options: dict[str, Any]
    ) -> None:
        self.source = model
        super().__init__(self.builder_config(), io_dtype, weight_dtype, device, "", options)
        # The builder rounds Gemma's scale to two decimals.
        if hasattr(embedding := model.get_input_embeddings(), "embed_scale"):
            self.embed_attrs["scale"] = float(
                getattr(embedding, "scalar_embed_scale", embedding.embed_scale)
            )

    def builder_config(self) -> Any:
        """The model's configuration, under the names that the builder reads."""
        config = self.source.config
        # Without this list, the builder would ignore the window of a Mistral or a Phi-3.
        if getattr(config, "sliding_window", None) and not getattr(config, "layer_types", None):
            config.layer_types = ["sliding_attention"] * config.num_hidden_layers
        return config

    def write(self, out: Path) -> None:
        """Writes the graph, its weights and genai_config.json."""
        self._check_head_size()
        self.make_model("")
        self._add_end_token()
        self.save_model(str(out))
        self.make_genai_config(self.source.config, {}, str(out))

    def load_weights(self, _input_path: str) -> Any:
        return self.source

    def has_lm_head(self, module: Any) -> bool:
        # The builder takes any layer that is as wide as the vocabulary for the last.
        return module is self.source.get_output_embeddings()

    def make_layernorm(self, layer_id: int, norm: Any, *arguments: Any, **named: Any) -> None:
        # The builder reads the epsilon under only one of the names that configurations use.
        for name in ("eps", "variance_epsilon"):
            if hasattr(norm, name):
                self.layernorm_attrs["epsilon"] = getattr(norm, name)
        super().make_layernorm(layer_id, norm, *arguments, **named)

    def _check_head_size(self) -> None:
        multiple = 16 if self.attention_attrs["use_rope_in_attn"] else 8
        if self.head_size % multiple:
            raise UnsupportedError(
                f"ONNX Runtime's attention needs heads whose size is a multiple of {multiple}, and "
                f"this model's is {self.head_size}. Run it with --frameworks pytorch."
            )

    def _add_end_token(self) -> None:
        """Appends the logit of a token that is never chosen, and that ends and pads sequences.

        GenAI insists on an end-of-sequence token within the vocabulary, and either stops at it or
        bans it. With this one in that role, the model's own is an ordinary token.
        """
        logits = self.values["logits"]
        logits.name = "/lm_head/model_logits"
        self.values[logits.name] = self.values.pop("logits")
        pads = "/model/constants/INT64/[0, 0, 0, 0, 0, 1]"
        value = f"/model/constants/{self.to_str_dtype(logits.dtype)}/{END_LOGIT}"
        self.make_node("Pad", [logits.name, pads, value], ["logits"], name="/lm_head/Pad")
        padded = self.make_value("logits", logits.dtype, [*logits.shape[:2], self.vocab_size + 1])
        self.graph.outputs[self.graph.outputs.index(logits)] = padded

    def resolve_special_token_ids(self, *_arguments: Any) -> tuple[int, int, int]:
        """The tokens that begin, end and pad a sequence."""
        return self.vocab_size, self.vocab_size, self.vocab_size

    def update_genai_config(self, genai_config: dict[str, Any]) -> None:
        model_type = self.source.config.model_type
        genai_config["model"]["type"] = getattr(self, "genai_type", model_type)
        genai_config["model"]["vocab_size"] = self.vocab_size + 1
        # Leaves out the sampling and the penalties that the builder copies from the checkpoint.
        genai_config["search"] = {"past_present_share_buffer": self.past_present_share_buffer}

    def to_nbits(self) -> ir.Model:
        """Quantises as the builder does, with ONNX Runtime's quantiser, but one matrix at a time.

        The builder's own method holds several copies of the whole model in fp32.
        """
        for node in list(self.graph):
            if node.op_type == "MatMul" and node.inputs[1].const_value is not None:
                self._quantise(node)
        return self.model

    def _quantise(self, node: Any) -> None:
        weight = node.inputs[1]
        bits, block_size = self.quant_attrs["bits"], self.quant_attrs["matmul_block_size"]
        config = nbits.DefaultWeightOnlyQuantConfig(block_size, is_symmetric=True, bits=bits)
        matrix = np.ascontiguousarray(weight.const_value.numpy())
        packed, scales, _ = nbits.DefaultWeightOnlyQuantizer(config).qbits_block_quant(matrix)
        # The builder's lookup in a shared embedding table expects these names.
        packed_name, scales_name = f"{weight.name}_Q{bits}", f"{weight.name}_scales"
        self.make_initializer(packed, packed_name)
        self.make_initializer(scales, scales_name)
        attributes = {"K": matrix.shape[0], "N": matrix.shape[1], "bits": bits}
        attributes |= {
            "block_size": block_size,
            "accuracy_level": self.quant_attrs["accuracy_level"],
        }
        node.domain, node.op_type = "com.microsoft", "MatMulNBits"
        node.attributes.update({name: ir.AttrInt64(name, n) for name, n in attributes.items()})
        node.resize_inputs(3)
        node.replace_input_with(1, self.values[packed_name])
        node.replace_input_with(2, self.values[scales_name])
        del self.graph.initializers[weight.name]
        weight.const_value = None
