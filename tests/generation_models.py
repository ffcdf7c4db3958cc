"""Tiny seeded checkpoints of transformers' architectures, which need no download."""

import hashlib
import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from orchestrator.store import shipped
from tests.helpers import CACHE, ROOT, Cli, tree

_TOKENS = {"vocab_size": 320, "bos_token_id": 1, "eos_token_id": 2}
_GPT = _TOKENS | {"n_embd": 64, "n_layer": 2, "n_head": 2, "n_positions": 256}
_SIZES = _TOKENS | {
    **{"hidden_size": 64, "intermediate_size": 128, "max_position_embeddings": 256},
    **{"num_hidden_layers": 2, "num_attention_heads": 2},
}
CONFIGS = {
    "llama": _SIZES | {"num_key_value_heads": 1},
    # Its window is shorter than the tests' prompts.
    "mistral": _SIZES | {"num_key_value_heads": 1, "sliding_window": 16},
    "gpt2": _GPT | {"tie_word_embeddings": True},
    "gptj": _GPT | {"rotary_dim": 16},
    "biogpt": _SIZES | {"scale_embedding": False},
    "t5": _TOKENS
    | {"d_model": 64, "d_kv": 32, "d_ff": 128, "num_layers": 2, "num_heads": 2}
    | {"decoder_start_token_id": 0},
}
# transformers' own initial weights are so small that attention and positions would hardly matter.
_WRITE = """
import sys, torch, transformers as t
for name, settings in {configs}.items():
    torch.manual_seed(0)
    config = t.AutoConfig.for_model(name, **settings)
    kind = t.AutoModelForSeq2SeqLM if config.is_encoder_decoder else t.AutoModelForCausalLM
    model = kind.from_config(config)
    for key, weights in model.named_parameters():
        if weights.ndim == 1:
            weights.data += 0.1 * torch.randn_like(weights)
        else:
            weights.data.normal_(std=0.06 if key.endswith(".q.weight") else 0.17)
    model.save_pretrained(f"{{sys.argv[1]}}/tiny-{{name}}")
"""


@cache
def transformers_python():
    """The Python of the environment in which hub models run, which is built if need be."""
    with tempfile.TemporaryDirectory() as home:
        tree(Path(home), {"any/config.json": '{"vocab_size": 1}', "any/model.safetensors": ""})
        cli = Cli(Path(home), os.environ | {"FAIRLAP_CACHE_DIR": str(CACHE)})
        flags = ("--frameworks", "pytorch", "--runtime", "local", "--device", "cpu")
        return cli("build", "--model", "any", *flags).ok().out.split(": ")[1].strip()


def tiny_model(architecture):
    """The folder of a checkpoint of two layers of 64, with 320 tokens and no tokenizer."""
    script = _WRITE.format(configs=CONFIGS)
    folder = CACHE / f"tiny-generators-{hashlib.sha256(script.encode()).hexdigest()[:8]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            subprocess.run([transformers_python(), "-c", script, partial], check=True)
            partial.rename(folder)
    return folder / f"tiny-{architecture}"


def converter_python(package):
    """The Python of the environment in which an earlier run has converted with this package."""
    layers = (CACHE / "fairlap/environments").glob(f"pytorch-*/lib/*/site-packages/{package}")
    return max(layers, key=os.path.getmtime).parents[3] / "bin/python"


def trial(framework, architecture, path, precision="fp32", beams=1):
    """One case for tests/generation_engines.py, whose model is named by its architecture."""
    settings = shipped.catalog().frameworks[framework].paths[path].settings
    sizes = {"precision": precision, "beams": beams}
    return {"model": architecture, "path": path, "settings": settings, **sizes}


def run_trials(python, engine, scratch, trials):
    """What tests/generation_engines.py saw in each trial."""
    given = {name: its | {"model": str(tiny_model(its["model"]))} for name, its in trials.items()}
    subprocess.run(
        [python, "-m", "tests.generation_engines", engine, scratch, json.dumps(given)],
        cwd=ROOT,
        env=os.environ | {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"},
        check=True,
    )
    return json.loads((scratch / "seen.json").read_bytes())
