"""Runs an engine on tiny models in its own environment, and compares it with transformers.

`python -m tests.generation_engines ENGINE SCRATCH TRIALS` runs all trials in one process, since
importing the libraries takes longer than most of them. ENGINE is `pytorch`, `openvino-converter`
or `openvino`. The last has no transformers, so it reads what the converter has left in SCRATCH.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from workloads.harness.adapter import Job

BATCH, PROMPT_TOKENS, NEW_TOKENS = 2, 40, 6
# Two blocks of OpenVINO's paged cache are begun, so a prefix cache would have a full one to keep.
PROMPTS = np.random.default_rng(0).integers(3, 320, (BATCH, PROMPT_TOKENS))


def _write_expected(trial, folder):
    """The tokens of transformers' plain `generate`, and their logits without a cache."""
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(trial["model"])
    kind = "Seq2SeqLM" if config.is_encoder_decoder else "CausalLM"
    model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(trial["model"])
    model.generation_config.eos_token_id = None
    prompts, beams = torch.tensor(PROMPTS), trial["beams"]
    made = model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        max_new_tokens=NEW_TOKENS,
        **({"num_beams": beams, "length_penalty": 0.0} if beams > 1 else {}),
    )
    given = {"input_ids": made}
    if config.is_encoder_decoder:
        given = {"input_ids": prompts, "decoder_input_ids": made}
    with torch.no_grad():
        logits = model(**given, use_cache=False).logits[:, -NEW_TOKENS - 1 : -1]
    tokens = made[:, -NEW_TOKENS:]
    scores = logits.log_softmax(-1).gather(-1, tokens[..., None]).sum((1, 2))
    np.savez(folder / "expected.npz", tokens=tokens, logits=logits, scores=scores)


def _compare(engine, folder):
    expected, steps = np.load(folder / "expected.npz"), []
    # Other prompts come first, so that anything left of them in the cache would show.
    engine.generate(PROMPTS[::-1].copy())
    generated = engine.generate(PROMPTS)
    engine.forced_logits(PROMPTS, expected["tokens"], lambda _, step: steps.append(step.copy()))
    difference = np.stack(steps, 1) - expected["logits"]
    scores = generated.scores
    return asdict(engine.read_back()) | {
        "same_tokens": np.array_equal(generated.tokens, expected["tokens"]),
        "error": float(np.linalg.norm(difference) / np.linalg.norm(expected["logits"])),
        "score_error": None if scores is None else float(abs(scores - expected["scores"]).max()),
        "token_s": generated.token_s,
    }


def in_pytorch(trial, job, folder):
    from workloads.pytorch.generation import quantising
    from workloads.pytorch.generation.engine import TransformersEngine
    from workloads.pytorch.paths import CompilerState

    _write_expected(trial, folder)
    (folder / "generation.json").write_text("{}")
    if job.precision.startswith("int"):
        quantising._write(job, folder)
    graphs_before = CompilerState.read().graphs
    engine = TransformersEngine(job)
    seen = _compare(engine, folder) | {"graphs": CompilerState.read().graphs - graphs_before}
    if "compile" not in job.settings:
        seen["embedded"] = embedded = []
        table = engine._model.get_input_embeddings()
        table.register_forward_pre_hook(lambda _, ids: embedded.append(ids[0].shape[1]))
        engine.generate(PROMPTS)
    return seen


def convert_for_openvino(trial, job, folder):
    from workloads.openvino_genai.convert import convert

    _write_expected(trial, folder)
    if not (converted := Path(os.environ["WORKER_CONVERTED"])).exists():
        converted.mkdir()
        convert(Path(trial["model"]), job.precision, converted)


def in_openvino(_trial, job, folder):
    from workloads.openvino_genai.engine import OpenVinoEngine

    engine = OpenVinoEngine(job)
    return _compare(engine, folder) | {"logged": engine._pipeline.settings}


def main(engine, scratch, trials):
    run = {
        "pytorch": in_pytorch,
        "openvino-converter": convert_for_openvino,
        "openvino": in_openvino,
    }
    seen = {}
    for name, trial in json.loads(trials).items():
        folder, precision = Path(scratch, name), trial["precision"]
        folder.mkdir(exist_ok=True)
        shared = Path(scratch, f"{Path(trial['model']).name}-{precision}")
        os.environ["WORKER_CONVERTED"] = str(folder if engine == "pytorch" else shared)
        os.environ |= {"WORKER_MODEL": trial["model"], "WORKER_FIXTURE": str(folder)}
        sizes = {"prompt_tokens": PROMPT_TOKENS, "new_tokens": NEW_TOKENS, "beams": trial["beams"]}
        how = ("cpu", precision, 1, trial["path"], trial["settings"])
        job = Job(name, "generation", None, BATCH, *how, parameters=sizes)
        seen[name] = run[engine](trial, job, folder)
    Path(scratch, "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
