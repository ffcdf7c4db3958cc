"""Builders of GenAI's that fail, or compute another function than the model's, as they come."""

from copy import deepcopy
from typing import Any

from onnxruntime_genai.models.builders import Gemma3Model, LlamaModel, Model, OLMoModel

from workloads.onnxruntime_genai.builders.common import CommonSteps


class Gemma3Builder(CommonSteps, Gemma3Model):
    def builder_config(self) -> Any:
        """The builder expects the rotary settings where transformers 4 had them."""
        config = deepcopy(self.source.config)
        by_layer = config.rope_parameters
        if any(settings["rope_type"] != "default" for settings in by_layer.values()):
            raise NotImplementedError("Gemma 3 with scaled rotary embeddings is not supported.")
        config.rope_local_base_freq = by_layer["sliding_attention"]["rope_theta"]
        config.rope_parameters = by_layer["full_attention"]
        return config


class LlamaBuilder(CommonSteps, LlamaModel):
    def make_rope_init(self, config: Any) -> None:
        # Llama's builder silently ignores these scalings, although its base class has them.
        knows = Model if config.rope_parameters["rope_type"] in ("linear", "yarn") else LlamaModel
        knows.make_rope_init(self, config)


class OlmoBuilder(CommonSteps, OLMoModel):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # OLMo has layer norms with this fixed epsilon, where the builder writes RMS norms.
        self.layernorm_attrs.update(simple=False, epsilon=1e-5)
