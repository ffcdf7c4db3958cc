"""Text generation: what an engine implements, and the adapter that times and checks any engine.

One pass generates `new_tokens` tokens for each prompt of the batch. The end-of-sequence token is an
ordinary token, which neither stops the output nor is banned. Nothing is sampled or penalised, and
no pass may reuse the cache of an earlier one.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from workloads.harness import tensors
from workloads.harness.adapter import Job, ReadBack
from workloads.harness.channel import folder
from workloads.harness.tensors import Array, Tensors

# Takes the number of a step, counted from 0, and its logits, of shape [batch, vocabulary].
KeepLogits = Callable[[int, Array], None]
_FURTHER_PROMPTS = "inputs-agreement.safetensors"


@dataclass(frozen=True)
class Work:
    """The sizes of one pass."""

    batch: int
    prompt_tokens: int
    new_tokens: int
    beams: int

    @classmethod
    def of(cls, job: Job) -> "Work":
        sizes = (int(job.parameters[name]) for name in ("prompt_tokens", "new_tokens", "beams"))
        return cls(job.batch, *sizes)


@dataclass(frozen=True)
class Generated:
    """The result of one pass."""

    # The new tokens alone, of shape [batch, new_tokens]. With beams, each prompt's best sequence.
    tokens: Array
    # For each step, the seconds from the start of `generate` until its tokens were on the host.
    token_s: list[float]
    # With beams, the sum of each sequence's log-probabilities, if the engine gives that.
    scores: Array | None = None


class Engine(Protocol):
    """Drives one library's own generation loop. Prompts are int64, of shape [batch, length]."""

    def generate(self, prompts: Array) -> Generated:
        """Runs one pass from an empty cache, and returns when it has ended. This is timed."""

    def forced_logits(self, prompts: Array, forced: Array, keep: KeepLogits) -> None:
        """Runs the same cached loop, but goes on with `forced`, of shape [batch, new_tokens].

        `keep` gets the logits from which each step's token would have been chosen. If the job has
        beams, it gets one row for each prompt all the same.
        """

    def read_back(self) -> ReadBack:
        """Says how the engine really ran, with the field `generation` set."""


def has_further_prompts() -> bool:
    return (folder("fixture") / _FURTHER_PROMPTS).exists()


class GenerationAdapter:
    """The adapter of the generation task, for any engine."""

    def __init__(self, job: Job, engine: Engine) -> None:
        self._engine = engine
        self._work = Work.of(job)
        self._prompts = job.inputs("a")["input_ids"]
        self._latest: Generated | None = None
        # The first pass on these prompts that gave too few or too many tokens.
        self._irregular: Generated | None = None

    def load(self, inputs: Tensors) -> None:
        self._prompts, self._latest, self._irregular = inputs["input_ids"], None, None

    def forward(self) -> None:
        self._latest = self._engine.generate(self._prompts)
        if self._latest.tokens.shape != (self._work.batch, self._work.new_tokens):
            self._irregular = self._irregular or self._latest

    def synchronize(self) -> None:
        """An engine's `generate` has waited for its tokens already."""

    def token_seconds(self) -> list[float]:
        """The latest pass's time to its first token, and then the gap before each further one."""
        assert self._latest
        return [later - earlier for earlier, later in pairwise([0, *self._latest.token_s])]

    def outputs(self) -> Tensors:
        generated = self._irregular or self._latest
        assert generated
        outputs = {
            "tokens": np.asarray(generated.tokens, np.int64),
            "first_token_s": np.array(generated.token_s[:1], np.float64),
        }
        if generated.scores is not None:
            outputs["scores"] = np.asarray(generated.scores, np.float32)
        return outputs

    def teacher_forced(self, inputs: Tensors) -> Array:
        """The logits of the checked rows and steps, of shape [rows, steps, vocabulary]."""
        checked = json.loads((folder("fixture") / "generation.json").read_text(encoding="utf-8"))
        rows, steps, kept = checked["rows"], set(checked["steps"]), []

        def keep(step: int, logits: Array) -> None:
            if step in steps:
                kept.append(np.asarray(logits)[rows].astype(np.float32))

        self._engine.forced_logits(inputs["input_ids"], inputs["forced_tokens"], keep)
        return np.stack(kept, axis=1) if kept else np.zeros((len(rows), 0, 0), np.float32)

    def on_further_prompts(self) -> Array:
        """The teacher-forced logits from which the agreement with the reference is computed."""
        stacked = tensors.read(folder("fixture") / _FURTHER_PROMPTS)
        passes = (
            dict(zip(stacked, arrays, strict=True))
            for arrays in zip(*stacked.values(), strict=True)
        )
        return np.concatenate([self.teacher_forced(inputs) for inputs in passes])

    def read_back(self) -> ReadBack:
        return self._engine.read_back()
