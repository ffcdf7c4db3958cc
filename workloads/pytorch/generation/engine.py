"""Runs transformers' own `generate`, and reads back what PyTorch did."""

from typing import Any

import torch

from workloads.harness.adapter import Job, ReadBack
from workloads.harness.generation import Generated, GenerationAdapter, KeepLogits, Work
from workloads.harness.tensors import Array
from workloads.pytorch import libraries, precision
from workloads.pytorch.generation import loading
from workloads.pytorch.generation.callbacks import TeacherForcing, TokenClock
from workloads.pytorch.generation.observation import observe


class TransformersEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._work = job, Work.of(job)
        self._model = model = loading.load(precision.set_up(job)).to(job.device)
        self._ran_in, self._held = observe(model, model.num_parameters())

    def _generate(self, prompts: Array, **arguments: Any) -> Any:
        input_ids = torch.from_numpy(prompts).to(self._job.device)
        return self._model.generate(input_ids, max_new_tokens=self._work.new_tokens, **arguments)

    def _new_tokens(self, sequences: torch.Tensor, prompts: Array) -> Array:
        given = 1 if self._model.config.is_encoder_decoder else prompts.shape[1]
        tokens: Array = sequences[:, given:].cpu().numpy()
        return tokens

    def generate(self, prompts: Array) -> Generated:
        clock = TokenClock()
        if self._work.beams == 1:
            sequences = self._generate(prompts, streamer=clock)
            return Generated(self._new_tokens(sequences, prompts), clock.token_s)
        best = self._generate(
            prompts,
            stopping_criteria=[clock],
            num_beams=self._work.beams,
            length_penalty=0.0,
            return_dict_in_generate=True,
            output_scores=True,
        )
        scores = best.sequences_scores.cpu().numpy()
        return Generated(self._new_tokens(best.sequences, prompts), clock.token_s, scores)

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        # Beam search shows a processor only log-probabilities. Greedy search over a copy of the
        # prompt for each beam shows the logits, and its steps have the same shapes.
        beams = self._work.beams
        tokens = torch.from_numpy(forced.repeat(beams, axis=0)).to(self._job.device)
        forcing = TeacherForcing(tokens, lambda step, logits: keep(step, logits[::beams]))
        self._generate(prompts.repeat(beams, axis=0), logits_processor=[forcing])

    def read_back(self) -> ReadBack:
        on_gpu = self._model.device.type == "cuda"
        return ReadBack(
            version=str(torch.__version__),
            device=self._model.device.type,
            precision=self._ran_in,
            threads=torch.get_num_threads(),
            path=self._job.path,
            tf32=on_gpu and torch.backends.cuda.matmul.allow_tf32,
            libraries={} if on_gpu else libraries.on_the_cpu(),
            generation=self._held,
        )


def adapter(job: Job) -> GenerationAdapter:
    return GenerationAdapter(job, TransformersEngine(job))
