"""Chooses and runs the class of GenAI's model builder that writes an architecture's graph.

The builder's own entry point cannot be used, because it requires a tokenizer.
"""

from pathlib import Path
from typing import Any

import torch
import transformers
from onnxruntime_genai.models import builders as genai
from onnxruntime_genai.models.builder import set_io_dtype, set_onnx_dtype

from workloads.harness.adapter import UnsupportedError
from workloads.models import translation
from workloads.onnxruntime_genai import files
from workloads.onnxruntime_genai.builders import corrected, encoder_decoder, gpt
from workloads.onnxruntime_genai.builders.common import CommonSteps

# By the `model_type` in a model's config.json.
BUILDERS = {
    "biogpt": gpt.BioGptBuilder,
    "ernie4_5": genai.ErnieModel,
    "gemma": genai.GemmaModel,
    "gemma2": genai.Gemma2Model,
    "gemma3_text": corrected.Gemma3Builder,
    "gpt2": gpt.Gpt2Builder,
    "gptj": gpt.GptJBuilder,
    "granite": genai.GraniteModel,
    "llama": corrected.LlamaBuilder,
    "mistral": genai.MistralModel,
    "nemotron": genai.NemotronModel,
    "olmo": corrected.OlmoBuilder,
    "pegasus": encoder_decoder.DecoderBuilder,
    "phi": genai.PhiModel,
    "phi3": genai.Phi3MiniModel,
    "qwen2": genai.QwenModel,
    "qwen3": genai.Qwen3Model,
    "smollm3": genai.SmolLM3Model,
    "t5": encoder_decoder.DecoderBuilder,
}


def _builder_class(config: Any) -> type:
    if config.model_type not in BUILDERS:
        raise UnsupportedError(
            f"ONNX Runtime GenAI has no builder for the architecture {config.model_type}. "
            "Run this model with --frameworks pytorch."
        )
    chosen: type = BUILDERS[config.model_type]
    if config.model_type == "phi3" and config.rope_parameters["rope_type"] == "longrope":
        chosen = genai.Phi3MiniLongRoPEModel
    if issubclass(chosen, CommonSteps):
        return chosen
    return type(chosen.__name__, (CommonSteps, chosen), {})


def _load(checkpoint: Path, config: Any) -> Any:
    """The model with its matrices as they are stored. Each is converted only when it is written."""
    # Otherwise config.json's type would count, which may be narrower than that of the files.
    config.dtype = None
    if config.is_encoder_decoder:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint, config=config)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, config=config)
    translation.adjust(model)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            # The builder adds 1 to the weights of Gemma's norms, which 16 bits would round.
            parameter.data = parameter.data.float()
    model.config.architectures = [type(model).__name__]
    return model


@torch.no_grad()
def build(
    checkpoint: Path, out: Path, device: str, precision: str, options: dict[str, Any]
) -> None:
    """Writes the folder that GenAI loads. `options` are the builder's `extra_options`."""
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    builder_class = _builder_class(config)
    if config.is_encoder_decoder and device != "cpu":
        raise UnsupportedError(
            "ONNX Runtime GenAI takes an encoder's output only from the host's memory, and would "
            "copy it to the GPU at every step. Use --device cpu, or --frameworks pytorch."
        )
    model = _load(checkpoint, config)
    files.note_parameters(out, model.num_parameters())
    # A cache of the sliding window's size cannot be rewound, and fails on shorter sequences.
    options = options | {"windowed_kv_cache": False}
    if model.get_output_embeddings().weight is model.get_input_embeddings().weight:
        # As the builder's entry point does for a model whose output matrix is its embedding table.
        options = options | {
            "shared_embeddings": True,
            "op_types_to_quantize": ("MatMul", "Gather"),
        }
    precision = precision.removesuffix("-strict")
    types = set_io_dtype(precision, device, options), set_onnx_dtype(precision, options)
    try:
        builder_class(model, *types, device, options).write(out)
        if config.is_encoder_decoder:
            encoder_decoder.EncoderBuilder(model, *types, device, options).write(out)
    except NotImplementedError as error:
        raise UnsupportedError(
            f"ONNX Runtime GenAI's builder cannot convert this model: {error} "
            "Run it with --frameworks pytorch."
        ) from error
