"""The parts of `make gpu-check`, as flags of `orchestrate run`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from orchestrator.app.additions import catalog_for
from orchestrator.domain.catalog import Framework
from orchestrator.domain.options import Options

_EXAMPLES = Path(__file__).parent.parent / "examples"
_JAX, _FACTORY = str(_EXAMPLES / "jax"), f"{_EXAMPLES}/models/tagger.py:make"


def _other_work(here: dict[str, Framework], device: str) -> dict[str, list[str]]:
    """Every path of each task and of each family of models, and what compares devices."""

    def paths(task: str) -> dict[str, list[str]]:
        able = {
            name: [p for p in each.paths_for("fp32", task) if device in each.paths[p].devices]
            for name, each in here.items()
        }
        return {name: [f"{name}:{p}" for p in found] for name, found in able.items() if found}

    def part(names: list[str], flags: str) -> list[str]:
        return ["--frameworks", ",".join(names), "--quick", *flags.split()]

    stock, parts = [f"{name}:stock" for name in here if "stock" in here[name].paths], {}
    for model in ("resnext101", "inception-v3", "distilbert", "transformer-base"):
        for name, names in paths("inference").items():
            names = [each for each in names if "autotune" not in each]
            if model in here[name].models or "onnx" in here[name].reads:
                parts[f"{name}-{model}"] = part(names, f"--model {model} --precision fp32,fp16")
    for name, names in paths("training").items():
        for model in ("resnet50", "distilbert", "transformer-base"):
            for precision in {"fp32", "bf16", "fp16"} & set(here[name].precisions[device]):
                flags = f"--task training --model {model} --precision {precision}"
                parts[f"{name}-training-{model}-{precision}"] = part(names, flags)
    for name, names in paths("matmul").items():
        parts[f"{name}-matmul"] = part(
            names, "--task matmul --matrix-size 512 --precision fp32,fp16"
        )
    host = "--inputs host --precision fp32"
    return dict(sorted(parts.items())) | {
        "transfer": part(stock, "--task transfer"),
        "host-inputs": part([*here, *stock], host),
        "host-inputs-training": part(stock, f"--task training {host}"),
        "loader": part(stock, "--task loader --workers 4 --precision fp32"),
        "largest": part(
            ["pytorch:eager"], "--task training --model bert-large --batch max --precision fp32"
        ),
        "crossover": [
            *("--frameworks", "pytorch:eager", "--task", "matmul", "--device", "cpu"),
            *("--precision", "fp32", "--runs", "3", "--run-seconds", "0.4", "--ceiling", "off"),
        ],
    }


def parts_for(device: str) -> tuple[list[str], dict[str, list[str]]]:
    """The flags that all parts share, and each part's own, with the main job first."""
    here = {
        name: framework
        for name, framework in catalog_for(Options(contender_dir=[_JAX])).frameworks.items()
        if device in framework.precisions
        if any(find_spec(each.replace("-", "_")) for each in framework.distributions)
        or (framework.installation and os.environ.get(f"FAIRLAP_{name.upper()}"))
    }
    shared = [
        "--runtime",
        "local",
        "--device",
        device,
        *["--contender-dir", _JAX] * ("jax" in here),
    ]
    shared += [f"--python={name}={sys.executable}" for name in here if here[name].distributions]
    brief = ["--runs", "2", "--ceiling", "off"]
    parts = {"main": ["--frameworks", ",".join(here), "--tune-budget", "60"]}
    for precision in ("fp32", "bf16"):
        both = ["--frameworks", "pytorch,pytorch:stock", "--tune-budget", "150"]
        parts[f"gain-{precision}"] = [*both, "--precision", precision]
    once = ["--quick", "--precision", "fp32,fp16"]
    parts["profile"] = ["--frameworks", ",".join(here), *once, "--profile", "--ceiling", "on"]
    parts["factory"] = ["--frameworks", ",".join(here), *once, "--model", _FACTORY, "--batch", "64"]
    parts |= _other_work(here, device)
    for name, framework in here.items():
        for precision in framework.precisions[device]:
            for path in framework.paths_for(precision):
                if device in framework.paths[path].devices:
                    # Autotuning alone can take most of a part's time.
                    part = f"{name}-{precision}" + ("-autotune" if "autotune" in path else "")
                    flags = parts.setdefault(part, [*brief, "--precision", precision])
                    flags += ["--frameworks", f"{name}:{path}"]
    return shared, parts
