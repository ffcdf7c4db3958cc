"""Drives LLMPipeline's own loop on token ids."""

import sys
import time

import numpy as np
import openvino as ov
import openvino_genai as genai

from workloads.harness.adapter import GenerationReadBack, Job, ReadBack
from workloads.harness.channel import folder
from workloads.harness.generation import Generated, KeepLogits, Work
from workloads.harness.tensors import Array
from workloads.openvino_genai import forcing, pipeline, weights

# The clock behind C++'s steady_clock, by which the pipeline stamps each step.
_CLOCK = time.CLOCK_MONOTONIC_RAW if sys.platform == "darwin" else time.CLOCK_MONOTONIC
_NO_TOKEN = 2**31 - 1


def _generation_config(work: Work) -> genai.GenerationConfig:
    config = genai.GenerationConfig(
        max_new_tokens=work.new_tokens, num_beams=work.beams, length_penalty=0.0
    )
    # Beam search does not heed `ignore_eos`, and `min_new_tokens` would ban the token. With an id
    # outside the vocabulary in its place, the end-of-sequence token is an ordinary one.
    config.set_eos_token_id(_NO_TOKEN)
    return config


class OpenVinoEngine:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._work = Work.of(job)
        self._config = _generation_config(self._work)
        self._converted = folder("converted")
        self._weights = weights.described(self._converted)
        with job.compiling():
            self._pipeline = pipeline.load(self._converted, job)

    def generate(self, prompts: Array) -> Generated:
        start = time.clock_gettime(_CLOCK)
        # Paged attention refuses a bare tensor of more than one prompt.
        inputs = genai.TokenizedInputs(ov.Tensor(prompts), ov.Tensor(np.ones_like(prompts)))
        result = self._pipeline.library.generate(inputs, self._config)
        # There is one stamp for each step of the whole batch, whereas `m_durations` are divided by
        # the batch. If the scheduler starts some prompts late, the last one's steps count.
        stamps_ms = result.perf_metrics.raw_metrics.m_new_token_times[-self._work.new_tokens :]
        return Generated(
            tokens=np.array(result.tokens),
            token_s=[stamp / 1000 - start for stamp in stamps_ms],
            scores=np.array(result.scores) if self._work.beams > 1 else None,
        )

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        # Each compiled model holds its own copy of the weights, and two may not fit in memory.
        del self._pipeline
        properties = pipeline.properties_of(self._job)
        forcing.run(self._converted / weights.MODEL_FILE, properties, prompts, forced, keep)
        self._pipeline = pipeline.load(self._converted, self._job)
        # The first pass packs the weights and makes the kernels, so it must not be a timed one.
        self.generate(prompts)

    def read_back(self) -> ReadBack:
        settings, stored = self._pipeline.settings, self._weights
        activations = weights.PRECISIONS[settings["INFERENCE_PRECISION_HINT"]]
        precision, warnings, recipe = stored.precision, list(self._pipeline.warnings), None
        if precision in ("int8", "int4"):
            recipe = f"weights only, by NNCF, with {activations} activations"
            if group_size := int(settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"]):
                recipe += f" that OpenVINO may round to 8 bits in groups of {group_size}"
        elif activations != "fp32":
            precision = activations
        elif precision != "fp32":
            warnings.append(
                f"this processor has no {precision} arithmetic, so OpenVINO reads {precision} "
                "weights and computes in fp32"
            )
        return ReadBack(
            version=genai.get_version().partition("-")[0],
            device=settings["EXECUTION_DEVICES"].lower(),
            precision=precision,
            threads=int(settings["INFERENCE_NUM_THREADS"]),
            path=self._job.path,
            warnings=warnings,
            int8_recipe=recipe,
            generation=GenerationReadBack(
                weight_format=stored.format,
                bits_per_weight=stored.bits_per_weight,
                step_weight_bytes=stored.step_bytes,
                cache_precision=weights.PRECISIONS[settings["KEY_CACHE_PRECISION"]],
                logits_from_timed_path=False,
            ),
        )
