"""`make bench-generation-scale`: what ten times the output tokens cost the orchestrator.

Real `orchestrate run` commands measure two scripted engines, check them against the reference and
write every report. Each run has the same number of passes whatever --new-tokens is, so the longest
command stores over a million token times. The time and memory are the orchestrator's own, without
those of its workers. The reference is computed beforehand, and cached.

Usage: python -m checks.generation_scale_benchmark [ROUNDS]
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
from safetensors.numpy import save_file

from checks.targets import judge
from workloads.probe import processor

NEW_TOKENS = (20, 200, 2000)
_WIDTH, _VOCABULARY, _PROMPT_TOKENS = 32, 256, 8
_FLAGS = (
    *("--task", "generation", "--contender-dir", str(Path(__file__).parent / "scripted_generator")),
    *("--frameworks", "scripted:stock,scripted:slow", "--prompt-tokens", str(_PROMPT_TOKENS)),
    *("--runs", "2", "--run-seconds", "3", "--threads", "1", "--ceiling", "off", "--charts", "on"),
    *("--runtime", "local", "--device", "cpu", "--json"),
)
# Runs the command line, and then writes what its own process has used to the first argument.
_MEASURED = """
import json, pathlib, sys, time
from orchestrator.cli.main import main
from workloads.harness import memory
file = pathlib.Path(sys.argv.pop(1))
try:
    main()
finally:
    file.write_text(json.dumps([time.process_time(), memory.peak_bytes() / 1e6]))
"""


def _write_model(folder: Path) -> None:
    """A seeded checkpoint of the architecture that scripted_generator/ computes."""
    random, positions = np.random.default_rng(0), _PROMPT_TOKENS + max(NEW_TOKENS)
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(("h.0.ln_1", "h.0.ln_2", "ln_f"), (_WIDTH,)),
        **dict.fromkeys(("h.0.attn.c_proj", "h.0.mlp.c_fc", "h.0.mlp.c_proj"), (_WIDTH, _WIDTH)),
        "h.0.attn.c_attn": (_WIDTH, 3 * _WIDTH),
    }
    shapes = {f"{name}.weight": shape for name, shape in shapes.items()} | {
        **{f"{name}.bias": shape[-1:] for name, shape in shapes.items()},
        "wte.weight": (_VOCABULARY, _WIDTH),
        "wpe.weight": (positions, _WIDTH),
    }
    weights = {
        f"transformer.{name}": random.normal(0, 0.4, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    config = {
        **{"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "vocab_size": _VOCABULARY},
        **{"n_layer": 1, "n_head": 1, "n_embd": _WIDTH, "n_inner": _WIDTH},
        **{"n_positions": positions, "activation_function": "relu"},
        **{"bos_token_id": 1, "eos_token_id": 2},
    }
    folder.mkdir()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float
    gaps: int


def _cost(new_tokens: int, work: Path) -> Cost:
    used = work / "used.json"
    command = [sys.executable, "-c", _MEASURED, str(used), "run", *_FLAGS]
    command += ["--model", str(work / "tiny-gpt2"), "--new-tokens", str(new_tokens)]
    with tempfile.TemporaryDirectory(dir=work) as results:
        done = subprocess.run([*command, "--results-dir", results], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"orchestrate run failed:\n{done.stderr}{done.stdout[:4000]}")
    cpu_s, peak_mb = json.loads(used.read_bytes())
    cells = json.loads(done.stdout)["cells"]
    return Cost(cpu_s, peak_mb, sum(cell["generation"]["gaps"] for cell in cells))


def main(count: int, work: Path) -> int:
    _write_model(work / "tiny-gpt2")
    # These commands build the environments and make the fixtures.
    gaps = {size: _cost(size, work).gaps for size in NEW_TOKENS}
    seconds, memory = defaultdict(list), defaultdict(list)
    for _ in range(count):
        for size in NEW_TOKENS:
            cost = _cost(size, work)
            seconds[size].append(cost.cpu_s)
            memory[size].append(cost.peak_mb)
    print(processor.facts()["cpu"])
    for size in NEW_TOKENS:
        print(
            f"--new-tokens {size}, {gaps[size]:,} gaps between tokens: "
            f"{median(seconds[size]):.2f} s of CPU, {median(memory[size]):.0f} MB"
        )
    met = [
        judge(f"{what}, {more} over {fewer} new tokens", costs[more], costs[fewer], most=10)
        for fewer, more in pairwise(NEW_TOKENS)
        for what, costs in (("CPU time", seconds), ("peak memory", memory))
    ]
    return int(not all(met))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 5, Path(temporary)))
