"""Writes the fixture of a generation case, and measures the errors that set its tolerances."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from workloads.harness import tensors
from workloads.harness.channel import folder
from workloads.harness.tensors import Array, Tensors
from workloads.reference.arithmetic import ALSO_EMULATED
from workloads.reference.generation import (
    anatomy,
    checkpoint,
    costs,
    forward,
    scoring,
    search,
    seeded_models,
    tokenizing,
)
from workloads.reference.generation.emulation import Emulating
from workloads.reference.generation.prompts import Prompts, seeded_ids
from workloads.reference.subject import RefusalError, Request

_MOST_STEPS = 64
# The error of float32 where there is no float64 to measure it against.
_FP32_FLOOR = 1e-5
# Below fp32, agreement is measured on about this many positions, in at most this many passes.
_AGREEMENT_POSITIONS, _MOST_AGREEMENT_PASSES = 256, 8


def compared_steps(new_tokens: int) -> list[int]:
    """The first step reads the prompt, and the second is the first to read the cache."""
    if new_tokens <= _MOST_STEPS:
        return list(range(new_tokens))
    return [0, *np.linspace(1, new_tokens - 1, _MOST_STEPS - 1).round().astype(int).tolist()]


def _user_texts(source: Path) -> list[str]:
    file = source / "prompts.json"
    return list(json.loads(file.read_bytes())["texts"]) if file.exists() else []


class _Maker:
    def __init__(self, request: Request, out: Path) -> None:
        self._request, self._out = request, out
        self._prompt_tokens, self._new_tokens, self._beams = (
            int(request.parameters[name]) for name in ("prompt_tokens", "new_tokens", "beams")
        )
        self._rows, self._steps = request.rows, compared_steps(self._new_tokens)
        self._random = np.random.default_rng([request.seed, 2])
        self._notes: list[str] = []
        texts = _user_texts(out / "source")
        self._tokenizer = self._load_tokenizer(is_needed=bool(texts))
        self._checkpoint = checkpoint.load(folder("model"), request)
        self._model = model = self._checkpoint.model
        if self._beams >= (vocabulary := anatomy.vocabulary(model)):
            raise RefusalError(
                f"it has only {vocabulary:,} tokens, which is too few for {self._beams:,} beams. "
                "Lower --beams"
            )
        shape = (request.batch, self._prompt_tokens)
        self._prompts = Prompts(model, self._tokenizer, texts, shape, request.seed)
        length = self._prompt_tokens + self._new_tokens
        forward.bound_attention(model, length)
        tokens = 2 * len(self._rows) * length
        self._dtype = scoring.widest_type(self._checkpoint, request.arithmetic, tokens)

    def _load_tokenizer(self, is_needed: bool) -> Any:
        tokenizer, problem = tokenizing.load(folder("model"), self._request)
        if problem and is_needed:
            raise RefusalError(
                f"its tokenizer, which your prompts need, cannot be loaded: {problem}. Add any "
                "package that it lacks with --requirements, or leave the prompts out"
            )
        if tokenizer is None and is_needed:
            raise RefusalError(
                "it has no tokenizer, so it cannot read your prompts. Leave them out, or give a "
                "model that was saved with its tokenizer"
            )
        if problem:
            self._notes.append(
                f"The prompts are random tokens, since the tokenizer cannot be loaded: {problem}."
            )
        return tokenizer

    def _seeded_tokens(self, *rows: int) -> Array:
        return seeded_ids(self._model, (*rows, self._new_tokens), self._random)

    def _continuations(self, prompts: Array) -> Tensors:
        # A streamed model would read all its weights again for each token.
        if self._checkpoint.is_streamed:
            return {"tokens": self._seeded_tokens(len(prompts))}
        found = search.continuation(self._model, prompts, self._new_tokens, self._beams)
        margin = {"beam_margin": found.margin} if self._beams > 1 else {}
        return {"tokens": found.tokens, **margin}

    def _references(self, prompts_a: Array, prompts_b: Array) -> tuple[Tensors, Tensors]:
        """Both inputs go through the model together, so that its weights are read once."""
        prompts = np.concatenate([prompts_a, prompts_b])
        both = self._continuations(prompts)
        with scoring.computing_in(self._model, self._dtype):
            both |= scoring.score(self._model, prompts, both["tokens"], self._beams, self._steps)
        return (
            {name: values[: len(prompts_a)] for name, values in both.items()},
            {name: values[len(prompts_a) :] for name, values in both.items()},
        )

    def _error(self, prompts: Array, reference: Tensors) -> float:
        logits = scoring.logits_at(self._model, prompts, reference["tokens"], self._steps)
        return scoring.error(logits, reference["logits"])

    def _rounding_errors(self, prompts: Array, reference: Tensors) -> dict[str, float]:
        requested, errors = self._request.arithmetic, {"fp32": _FP32_FLOOR}
        if self._dtype == torch.float64:
            errors["fp32"] = self._error(prompts, reference)
        if requested != "fp32":
            for name in (requested, *ALSO_EMULATED.get(requested, ())):
                with Emulating(name):
                    errors[name] = self._error(prompts, reference)
        return errors

    def _fault_error(self, prompts: Array, reference: Tensors) -> float | None:
        layers = anatomy.decoder_layers(self._model)
        attention = anatomy.self_attention(layers[len(layers) // 2]) if layers else None
        if attention is None or self._checkpoint.is_streamed:
            return None
        with forward.without(attention):
            return self._error(prompts, reference)

    def _write_agreement(self) -> None:
        """Adds prompts where input b has too few positions for top-1 agreement to mean much."""
        rows, batch = self._rows, self._request.batch
        passes = math.ceil(_AGREEMENT_POSITIONS / (len(rows) * len(self._steps)))
        passes = min(passes, _MOST_AGREEMENT_PASSES)
        is_precise = self._request.arithmetic in ("fp32", "tf32")
        if is_precise or self._checkpoint.is_streamed or passes == 1:
            return
        prompts = np.stack([self._prompts.further() for _ in range(passes)])
        checked = prompts[:, rows].reshape(-1, self._prompt_tokens)
        tokens = search.continuation(self._model, checked, self._new_tokens, beams=1).tokens
        forced = self._seeded_tokens(passes, batch)
        forced[:, rows] = tokens.reshape(passes, len(rows), -1)
        logits = scoring.logits_at(self._model, checked, tokens, self._steps)
        self._write("shared/inputs-agreement", {"input_ids": prompts, "forced_tokens": forced})
        self._write("reference-agreement", {"tokens": tokens, "logits": logits})

    def _write(self, name: str, content: Tensors) -> None:
        tensors.write(self._out / f"{name}.safetensors", content)

    def _write_description(self) -> None:
        description = {
            "rows": self._rows,
            "steps": self._steps,
            "encoder_decoder": bool(self._model.config.is_encoder_decoder),
            "trust_remote_code": checkpoint.trusts_code(self._request),
        }
        (self._out / "shared/generation.json").write_text(json.dumps(description), encoding="utf-8")

    def _about(self) -> str:
        precision = str(self._dtype).removeprefix("torch.")
        about = f"transformers {transformers.__version__} in {precision}, without a cache"
        return f"{about}, one layer at a time" if self._checkpoint.is_streamed else about

    def _model_facts(self, tokens: Array) -> dict[str, Any]:
        model, chose_tokens = self._model, not self._checkpoint.is_streamed
        has_text = chose_tokens and self._tokenizer is not None
        return {
            **asdict(costs.count(model, self._prompt_tokens, self._new_tokens)),
            "parameters": seeded_models.parameter_count(self._request, model),
            "layers": len(anatomy.decoder_layers(model)),
            "full_layers": seeded_models.full_layers(self._request, model),
            "vocabulary": anatomy.vocabulary(model),
            "encoder_decoder": bool(model.config.is_encoder_decoder),
            "steps": self._steps,
            "chose_tokens": chose_tokens,
            "text": tokenizing.decoded(self._tokenizer, tokens) if has_text else None,
        }

    def make(self) -> dict[str, Any]:
        rows, prompts_a, prompts_b = self._rows, self._prompts.timed(), self._prompts.other()
        reference_a, reference_b = self._references(prompts_a[rows], prompts_b[rows])
        other_input_error = scoring.error(reference_a.pop("logits"), reference_b["logits"])
        forced = self._seeded_tokens(self._request.batch)
        forced[rows] = reference_b["tokens"]
        self._write("shared/inputs-a", {"input_ids": prompts_a})
        self._write("shared/inputs-b", {"input_ids": prompts_b, "forced_tokens": forced})
        self._write("reference-a", reference_a)
        self._write("reference-b", reference_b)
        self._write_agreement()
        self._write_description()

        facts = self._model_facts(reference_a["tokens"][0])
        fault_error = self._fault_error(prompts_b[rows], reference_b)
        later_steps = (self._new_tokens - 1) * self._beams
        return {
            "rows": rows,
            "reference": self._about(),
            "notes": [*self._notes, *self._prompts.notes()],
            "flop_per_sample": facts["prompt_flop"] + later_steps * facts["step_flop"],
            "generation": facts,
            "errors": self._rounding_errors(prompts_b[rows], reference_b),
            "fewest_values": reference_b["logits"].size,
            "other_input_error": other_input_error,
            "fault_error": other_input_error if fault_error is None else fault_error,
        }


def make(request: Request, _subject: None, out: Path) -> dict[str, Any]:
    return _Maker(request, out).make()
