"""Drives the loop of ONNX Runtime GenAI's Generator, and reads back what it did."""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import onnxruntime as ort
import onnxruntime_genai as genai

from workloads.harness.adapter import Job, ReadBack, UnsupportedError
from workloads.harness.channel import folder
from workloads.harness.generation import Generated, KeepLogits, Work
from workloads.harness.tensors import Array, Tensors
from workloads.onnxruntime_genai import files, loading

# The most prompts that one Generator takes.
_MOST_ROWS = 32
_SPLIT_BATCH = (
    f"ONNX Runtime GenAI takes at most {_MOST_ROWS} prompts at once, so the batch ran in parts, "
    "each of which reads the weights"
)
# While tokens are forced, every other token of the model gets this logit.
_REJECTED_LOGIT = files.END_LOGIT / 2
# The others may work on shapes, which stay on the CPU.
_HEAVY_OPERATORS = re.compile("MatMul|Gemm|Attention|Normalization|Pad")


def _check_supported(work: Work, job: Job) -> None:
    # A CUDA graph needs a cache and a mask of fixed size. GenAI's beam search has no such cache,
    # and with such a mask its attention takes the prompt of only one sequence.
    if job.settings.get("cuda", {}).get("enable_cuda_graph") == "1" and work.batch * work.beams > 1:
        raise UnsupportedError(
            "ONNX Runtime GenAI replays a CUDA graph only at batch 1 and without beams. "
            "Use the path `reused`."
        )


class GenAiEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._work = job, Work.of(job)
        _check_supported(self._work, job)
        self._converted = converted = folder("converted")
        self._model = loading.open_decoder(converted, job)
        has_encoder = (converted / files.ENCODER_FILE).exists()
        self._encoder = loading.Encoder(converted, job) if has_encoder else None
        self._start_token = files.decoder_start_token(converted) if has_encoder else None
        # A batch that is too large for one Generator goes to several, which take each step in turn.
        self._parts = [slice(row, row + _MOST_ROWS) for row in range(0, job.batch, _MOST_ROWS)]
        # GenAI can rewind neither a beam search nor a Generator with inputs of the caller's.
        reusable = self._work.beams == 1 and not has_encoder
        self._kept = self._new_generators() if reusable and job.settings.get("reuse") else []
        # A Generator does not copy these arrays, so they must outlive its pass.
        self._encoded: Tensors = {}
        self._operators = self.profile_prompt(job.inputs("a")["input_ids"][:, :2])

    def _new_generators(self) -> list[Any]:
        work, generators = self._work, []
        for part in self._parts:
            parameters = genai.GeneratorParams(self._model)
            parameters.set_search_options(
                batch_size=len(range(work.batch)[part]),
                max_length=(1 if self._encoder else work.prompt_tokens) + work.new_tokens,
                num_beams=work.beams,
                length_penalty=0.0,
            )
            if work.beams > 1 or not self._job.settings.get("share_buffer", True):
                parameters.set_search_options(past_present_share_buffer=False)
            generators.append(genai.Generator(self._model, parameters))
        return generators

    def _empty_generators(self) -> list[Any]:
        for generator in self._kept:
            generator.rewind_to(0)
        return self._kept or self._new_generators()

    def _read_prompts(self, generators: list[Any], prompts: Array) -> None:
        if self._encoder:
            self._encoded = self._encoder(prompts)
            prompts = np.full((len(prompts), 1), self._start_token)
        for generator, part in zip(generators, self._parts, strict=True):
            for name, values in self._encoded.items():
                generator.set_model_input(name, values[part])
            generator.append_tokens(prompts[part].astype(np.int32, order="C"))

    def generate(self, prompts: Array) -> Generated:
        start, token_s = perf_counter(), []
        generators = self._empty_generators()
        self._read_prompts(generators, prompts)
        for _ in range(self._work.new_tokens):
            for generator in generators:
                generator.generate_next_token()
                # This waits for the device, and copies the step's tokens to the host.
                generator.get_next_tokens()
            token_s.append(perf_counter() - start)
        prompt_length = 1 if self._encoder else prompts.shape[1]
        tokens = [
            generator.get_sequence(row)[prompt_length:].copy()
            for generator, part in zip(generators, self._parts, strict=True)
            for row in range(len(prompts[part]))
        ]
        return Generated(np.stack(tokens), token_s)

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        """Replaces each step's logits, so that the search itself chooses the forced token.

        With beams, the forced sequence then stays in each prompt's first beam.
        """
        beams = self._work.beams
        generators = self._empty_generators()
        self._read_prompts(generators, prompts)
        for step, tokens in enumerate(forced.T):
            logits = [generator.get_logits() for generator in generators]
            # The last logit is that of the token that the converter appended.
            keep(step, np.concatenate(logits)[::beams, 0, :-1])
            for generator, part, scores in zip(generators, self._parts, logits, strict=True):
                scores[..., :-1] = _REJECTED_LOGIT
                scores[np.arange(len(scores)), 0, tokens[part].repeat(beams)] = 0
                generator.set_logits(scores)
                generator.generate_next_token()

    def profile_prompt(self, prompts: Array) -> list[dict[str, Any]]:
        """What ONNX Runtime's profiler says of each operator, since GenAI hides its session."""
        generators = self._empty_generators()
        with tempfile.TemporaryDirectory(dir=folder("out")) as scratch:
            generators[0].set_runtime_option("enable_profiling", str(Path(scratch, "prompt")))
            self._read_prompts(generators, prompts)
            generators[0].set_runtime_option("enable_profiling", "0")
            events = json.loads(next(Path(scratch).iterdir()).read_bytes())
        return [event["args"] for event in events if event["name"].endswith("_kernel_time")]

    def read_back(self) -> ReadBack:
        precision, generation = files.describe(self._converted)
        heavy = [op for op in self._operators if _HEAVY_OPERATORS.search(op["op_name"])]
        provider = Counter(op["provider"] for op in heavy).most_common(1)[0][0]
        stray = sorted({op["op_name"] for op in heavy if op["provider"] != provider})
        # With one thread there is no pool, and so there are no statistics.
        pool = heavy[0].get("thread_scheduling_stats") or {}
        warnings = [f"ONNX Runtime ran {', '.join(stray)} on another device"] if stray else []
        if len(self._parts) > 1:
            warnings.append(_SPLIT_BATCH)
        return ReadBack(
            version=genai.__version__,
            device="cuda" if provider == "CUDAExecutionProvider" else "cpu",
            precision=precision,
            threads=1 + len(pool.get("sub_threads", ())),
            path=self._job.path,
            warnings=warnings,
            libraries={"onnxruntime": ort.__version__},
            generation=generation,
        )
