"""The two programs of system/test_llamacpp.py, each of which runs in a framework's environment."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import numpy as np

BATCH, PROMPT_TOKENS, NEW_TOKENS = 3, 40, 6


def _take_gelu_from_a_table(model):
    """Rounds GELU's input and output to fp16, as ggml's table does on a CPU."""
    for module in model.modules():
        if "GELU" in type(module).__name__:
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].half().float())
            module.register_forward_hook(lambda _, __, output: output.half().float())


def write_models(folder, models):
    """Saves each seeded model, with transformers' logits of its own greedy tokens."""
    import torch
    import transformers

    for name, (architecture, settings) in models.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(architecture, **settings)
        kind = "Seq2SeqLM" if config.is_encoder_decoder else "CausalLM"
        model = getattr(transformers, f"AutoModelFor{kind}").from_config(config).eval()
        for key, weights in model.named_parameters():
            if weights.ndim == 1:
                weights.data += 0.1 * torch.randn_like(weights)
            else:
                scale = 0.4 if key.endswith(".q.weight") else 1.3
                weights.data.normal_(std=scale * config.hidden_size**-0.5)
        # The weights are stored in bf16 and in several files, as large models' are.
        for weights in model.parameters():
            weights.data = weights.data.bfloat16().float()
        if name.endswith("-table"):
            _take_gelu_from_a_table(model)
        prompts = torch.randint(config.vocab_size, (BATCH, PROMPT_TOKENS))
        model.generation_config.eos_token_id = None
        made = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=NEW_TOKENS,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = made.sequences[:, -NEW_TOKENS:]
        # An engine that stopped at the end-of-sequence token would stop after one step.
        model.config.eos_token_id = model.generation_config.eos_token_id = int(tokens[0, 0])
        model.bfloat16().save_pretrained(folder / name, max_shard_size="100KB")
        logits = torch.stack(made.logits, 1)
        np.savez(folder / f"{name}.npz", prompts=prompts, tokens=tokens, logits=logits)


def _repeat(engine, prompts):
    """Runs the latest prompts again. Notes each call's tokens, and how far the cache is filled."""
    with mock.patch.object(engine, "_call", wraps=engine._call) as call:
        engine.generate(prompts)
    ffi, api = engine._library.ffi, engine._api
    ffi.cdef("llama_pos llama_memory_seq_pos_max(llama_memory_t, llama_seq_id);", override=True)
    return {
        "decoded": [made.args[1].struct.n_tokens for made in call.call_args_list],
        "last_position": api.llama_memory_seq_pos_max(api.llama_get_memory(engine._context), 0),
    }


def _measure(folder, name, precision, settings):
    from workloads.harness.adapter import Job
    from workloads.llamacpp.convert import convert_checkpoint
    from workloads.llamacpp.engine import LlamaEngine

    converted = folder / f"{name}-{precision}"
    if not converted.exists():
        converted.mkdir()
        convert_checkpoint(folder / name, converted, precision, 1)
    os.environ["WORKER_CONVERTED"] = str(converted)
    sizes = {"prompt_tokens": PROMPT_TOKENS, "new_tokens": NEW_TOKENS, "beams": 1}
    job = Job(name, "generation", None, BATCH, "cpu", precision, 1, "", settings, parameters=sizes)
    engine, expected, steps = LlamaEngine(job), np.load(folder / f"{name}.npz"), []
    # Other prompts come first, so that anything left of them in the cache would show.
    engine.generate(expected["prompts"][::-1])
    tokens = engine.generate(expected["prompts"]).tokens
    engine.forced_logits(expected["prompts"], expected["tokens"], lambda _, row: steps.append(row))
    difference = np.stack(steps, 1) - expected["logits"]
    return {
        "same_tokens": np.array_equal(tokens, expected["tokens"]),
        "error": float(np.linalg.norm(difference) / np.linalg.norm(expected["logits"])),
        **asdict(engine.read_back()),
        **_repeat(engine, expected["prompts"]),
    }


def run_engine(folder, cases):
    """Converts and runs each case, and writes down how it compares with transformers."""
    from workloads.harness.adapter import UnsupportedError

    results = {}
    for key, case in cases.items():
        try:
            results[key] = _measure(folder, *case)
        except UnsupportedError as error:
            results[key] = {"unsupported": str(error)}
    (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), json.loads(sys.argv[3]))
