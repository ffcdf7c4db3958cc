"""Converts tiny seeded models for ONNX Runtime GenAI, and runs them there and in transformers.

It runs in the converter's environment, which has both libraries. It takes a JSON object of trials
by name, and writes what it saw of each into FOLDER/seen.json.
"""

import json
import os
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
import transformers

from workloads.harness import tensors
from workloads.harness.adapter import Job, UnsupportedError
from workloads.onnxruntime_genai.builders import BUILDERS, build
from workloads.onnxruntime_genai.engine import GenAiEngine

HOME = Path(sys.argv[1])
# The vocabulary is as large as the feed-forward layers, so that a builder could confuse them.
VOCABULARY, PROMPT_TOKENS, NEW_TOKENS = 128, 11, 7
_GPT = {"n_embd": 64, "n_layer": 2, "n_head": 2}
_LLAMA = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
_LLAMA |= {"num_attention_heads": 2, "max_position_embeddings": 64}
SIZES = {
    "gpt2": _GPT,
    "gptj": _GPT | {"rotary_dim": 16},
    "biogpt": _LLAMA,
    "t5": {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 2}
    | {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 6},
    "pegasus": {"d_model": 64, "scale_embedding": True, "max_position_embeddings": 64}
    | {f"{side}_layers": 2 for side in ("encoder", "decoder")}
    | {f"{side}_attention_heads": 2 for side in ("encoder", "decoder")}
    | {f"{side}_ffn_dim": 128 for side in ("encoder", "decoder")},
}


@cache
def seeded(architecture, changes):
    """A model in fp32, and the folder of its checkpoint, which is in bf16."""
    torch.manual_seed(0)
    sizes = SIZES.get(architecture, _LLAMA | {"num_key_value_heads": 1, "head_dim": 32})
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(architecture, **tokens | sizes | json.loads(changes))
    kind = transformers.AutoModelForCausalLM
    if config.is_encoder_decoder:
        config.decoder_start_token_id, kind = 0, transformers.AutoModelForSeq2SeqLM
    model = kind.from_config(config)
    for name, weights in model.named_parameters():
        if weights.ndim == 1:
            # Without the signs, a model with a shared embedding would only repeat its last token.
            weights += 0.1 * torch.randn_like(weights)
            weights *= torch.randn_like(weights).sign()
        else:
            weights.normal_(std=0.06 if name.endswith(".q.weight") else 0.17)
    checkpoint = HOME / f"checkpoint-{seeded.cache_info().misses}"
    model.bfloat16().save_pretrained(checkpoint)
    model = kind.from_pretrained(checkpoint, dtype=torch.float32, attn_implementation="eager")
    model.generation_config = transformers.GenerationConfig(decoder_start_token_id=0)
    return model, checkpoint


def expected_tokens(model, prompts, beams):
    prompts = torch.from_numpy(prompts)
    search = {"num_beams": beams, "length_penalty": 0.0} if beams > 1 else {}
    mask = torch.ones_like(prompts)
    output = model.generate(prompts, attention_mask=mask, max_new_tokens=NEW_TOKENS, **search)
    return output[:, -NEW_TOKENS:].tolist()


def expected_logits(model, prompts, forced):
    if model.config.is_encoder_decoder:
        fed = torch.from_numpy(np.pad(forced[:, :-1], [(0, 0), (1, 0)]))
        return model(torch.from_numpy(prompts), decoder_input_ids=fed).logits.numpy()
    whole = torch.from_numpy(np.concatenate([prompts, forced[:, :-1]], axis=1))
    return model(whole).logits[:, -NEW_TOKENS:].numpy()


def convert(checkpoint, out, device, precision, settings):
    build(checkpoint, out, device, precision, settings.get("builder", {}))
    # A graph that was written for CUDA runs on the CPU too, if slowly.
    config = json.loads((out / "genai_config.json").read_bytes())
    providers = config["model"]["decoder"]["session_options"].pop("provider_options")
    (out / "genai_config.json").write_text(json.dumps(config), encoding="utf-8")
    return [name for provider in providers for name in provider]


def run(
    name,
    architecture,
    settings,
    config=None,
    precision="fp32",
    batch=2,
    beams=1,
    threads=1,
    built_for="cpu",
):
    model, checkpoint = seeded(architecture, json.dumps(config or {}))
    out = HOME / name
    out.mkdir()
    providers = convert(checkpoint, out, built_for, precision, settings)
    random = np.random.default_rng(0)
    first, second = random.integers(VOCABULARY, size=(2, batch, PROMPT_TOKENS))
    forced = random.integers(VOCABULARY, size=(batch, NEW_TOKENS))
    # The model's own tokens for padding and for the end of a sequence must mean nothing.
    second[:, -1], second[:, 3], forced[:, 1], forced[:, 3] = 0, 2, 2, 0
    tensors.write(out / "inputs-a.safetensors", {"input_ids": first})
    os.environ.update({f"WORKER_{kind}": str(out) for kind in ("CONVERTED", "FIXTURE", "OUT")})
    sizes = {"prompt_tokens": PROMPT_TOKENS, "new_tokens": NEW_TOKENS, "beams": beams}
    job = Job(
        name, "generation", None, batch, "cpu", precision, threads, "", settings, parameters=sizes
    )
    engine, kept = GenAiEngine(job), []
    passes = [engine.generate(prompts) for prompts in (first, second, first)]
    repeated = engine.profile_prompt(first)
    attention = next(op for op in repeated if op["op_name"].endswith("Attention"))
    engine.forced_logits(second, forced, lambda _, logits: kept.append(logits.copy()))
    logits = expected_logits(model, second, forced)
    return {
        "tokens": [generated.tokens.tolist() for generated in passes],
        "expected": [expected_tokens(model, p, beams) for p in (first, second, first)],
        "attended_shape": next(iter(attention["input_type_shape"][0].values()))[:2],
        "providers": providers,
        "token_s": passes[0].token_s,
        "logit_error": float(np.linalg.norm(np.stack(kept, 1) - logits) / np.linalg.norm(logits)),
        "read_back": asdict(engine.read_back()),
    }


def main():
    seen = {"architectures": sorted(BUILDERS)}
    for name, trial in json.loads(sys.argv[2]).items():
        try:
            seen[name] = run(name, **trial)
        except UnsupportedError as error:
            seen[name] = {"unsupported": str(error)}
    (HOME / "seen.json").write_text(json.dumps(seen), encoding="utf-8")


if __name__ == "__main__":
    with torch.no_grad():
        main()
