"""Runs transformers' own `generate`, and reads back what PyTorch did."""

from typing import Any

import numpy as np
import torch

from workloads.harness.adapter import Job, ReadBack, UnsupportedError
from workloads.harness.generation import Generated, GenerationAdapter, KeepLogits, Work
from workloads.harness.tensors import Array
from workloads.pytorch import libraries, precision
from workloads.pytorch.generation import cpu_kernels, loading
from workloads.pytorch.generation.callbacks import TeacherForcing, TokenClock
from workloads.pytorch.generation.compiling import CompiledDecoding
from workloads.pytorch.generation.observation import observe
from workloads.pytorch.paths import CompilerWatch, Settings

_QUANTISED = ("int8", "int4")
# The prompt gives the first token. The next steps compile, and record and replay a CUDA graph.
_TOKENS_TO_COMPILE = 4


def _model_on_device(job: Job) -> tuple[Any, int]:
    """The model, and its number of parameters before quantising could untie any."""
    dtype = precision.set_up(job)
    model = loading.load(torch.bfloat16 if job.precision in _QUANTISED else dtype)
    parameters = model.num_parameters()
    if job.precision in _QUANTISED:
        # An environment of the user's may lack torchao, which only these precisions need.
        from workloads.pytorch.generation.quantising import use_quantised_weights

        use_quantised_weights(model, job)
    return model.to(job.device), parameters


class TransformersEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._work = job, Work.of(job)
        settings = Settings(**job.settings)
        self._watch = CompilerWatch(job.path, settings, job.device == "cuda")
        self._model, parameters = _model_on_device(job)
        self._ran_in, self._held = observe(self._model, parameters)
        if job.precision in _QUANTISED and self._ran_in != job.precision:
            raise UnsupportedError(
                "most of this model's weights are not in dense layers that torchao can quantise to "
                f"{job.precision}. Use bf16"
            )
        if settings.packed:
            cpu_kernels.use_packed_weights(self._model)
        if settings.reductions:
            cpu_kernels.use_reductions(self._model)
        # The decoder starts from the prompt, or from one token if the prompt goes to an encoder.
        has_encoder = self._model.config.is_encoder_decoder
        self._given_tokens = 1 if has_encoder else self._work.prompt_tokens
        self._compiled: CompiledDecoding | None = None
        if settings.compile is not None:
            self._compiled = CompiledDecoding(self._model, settings, self._work)
            with job.compiling():
                self._compile()

    def _compile(self) -> None:
        """Runs the start of a pass."""
        work = self._work
        self._generate(
            np.zeros((work.batch, work.prompt_tokens), np.int64),
            num_beams=work.beams,
            max_new_tokens=min(work.new_tokens, _TOKENS_TO_COMPILE),
        )

    def _generate(self, prompts: Array, **arguments: Any) -> Any:
        arguments.setdefault("max_new_tokens", self._work.new_tokens)
        if self._compiled:
            arguments |= self._compiled.begin_pass()
        return self._model.generate(torch.from_numpy(prompts).to(self._job.device), **arguments)

    def _new_tokens(self, sequences: torch.Tensor) -> Array:
        tokens: Array = sequences[:, self._given_tokens :].cpu().numpy()
        return tokens

    def generate(self, prompts: Array) -> Generated:
        clock = TokenClock()
        if self._work.beams == 1:
            sequences = self._generate(prompts, streamer=clock)
            return Generated(self._new_tokens(sequences), clock.token_s)
        best = self._generate(
            prompts,
            stopping_criteria=[clock],
            num_beams=self._work.beams,
            length_penalty=0.0,
            return_dict_in_generate=True,
            output_scores=True,
        )
        scores = best.sequences_scores.cpu().numpy()
        return Generated(self._new_tokens(best.sequences), clock.token_s, scores)

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        # Beam search shows a processor only log-probabilities. Greedy search over a copy of the
        # prompt for each beam shows the logits, and its steps have the same shapes.
        beams = self._work.beams
        tokens = torch.from_numpy(forced.repeat(beams, axis=0)).to(self._job.device)
        forcing = TeacherForcing(tokens, lambda step, logits: keep(step, logits[::beams]))
        self._generate(prompts.repeat(beams, axis=0), logits_processor=[forcing])

    def read_back(self) -> ReadBack:
        on_gpu = self._model.device.type == "cuda"
        path, warnings = self._watch.path_taken()
        return ReadBack(
            version=str(torch.__version__),
            device=self._model.device.type,
            precision=self._ran_in,
            threads=torch.get_num_threads(),
            path=path,
            warnings=warnings,
            tf32=on_gpu and torch.backends.cuda.matmul.allow_tf32,
            libraries={} if on_gpu else libraries.on_the_cpu(),
            generation=self._held,
        )


def adapter(job: Job) -> GenerationAdapter:
    return GenerationAdapter(job, TransformersEngine(job))
