"""Loads a checkpoint of transformers as a model that generates, and does nothing but that."""

import json
from typing import Any

import torch
import transformers

from workloads.harness.channel import folder
from workloads.models import translation


def _trusts_remote_code() -> bool:
    record = json.loads((folder("fixture") / "generation.json").read_text(encoding="utf-8"))
    return bool(record.get("trust_remote_code"))


def load(dtype: torch.dtype) -> Any:
    """The job's model, on the CPU. Weights that are stored in `dtype` are mapped, not copied."""
    path, trust = folder("model"), {"trust_remote_code": _trusts_remote_code()}
    config = transformers.AutoConfig.from_pretrained(path, **trust)
    loader = (
        transformers.AutoModelForSeq2SeqLM
        if config.is_encoder_decoder
        else transformers.AutoModelForCausalLM
    )
    model = loader.from_pretrained(path, dtype=dtype, **trust)
    translation.adjust(model)
    # The checkpoint's own settings may sample, penalise, force tokens or stop early.
    start = model.generation_config.decoder_start_token_id
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=model.generation_config.bos_token_id if start is None else start
    )
    return model.eval().requires_grad_(False)
