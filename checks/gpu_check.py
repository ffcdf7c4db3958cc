"""`make gpu-check`: every CUDA path of the frameworks in this interpreter, with outputs and
the monitor's readings checked.

It needs neither Docker nor a network. Each part is stopped before ten minutes are up, and writes a
Markdown file with no paths, host names or GPU ids, fit to commit.
"""

import argparse
import importlib.util
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.domain.catalog import Framework
    from orchestrator.domain.summary import CellSummary

_LIMIT_S = 560
_NEEDED = (
    "safetensors",
    "pydantic",
    "platformdirs",
    "typer",
    "tabulate",
    "yaml",
    "filelock",
    "psutil",
    "pynvml",
    "PIL",
)
_NEEDED_THERE = ("numpy", "scipy", "torch")
_EXAMPLES = Path(__file__).parent.parent / "examples"
_JAX, _FACTORY = str(_EXAMPLES / "jax"), f"{_EXAMPLES}/models/tagger.py:make"


def _installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _other_work(here: dict[str, "Framework"], device: str) -> dict[str, list[str]]:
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


def _parts(device: str) -> tuple[list[str], dict[str, list[str]]]:
    """The flags that all parts share, and each part's own, with the main job first."""
    from orchestrator.app.additions import catalog_for
    from orchestrator.domain.options import Options

    here = {
        name: framework
        for name, framework in catalog_for(Options(contender_dir=[_JAX])).frameworks.items()
        if device in framework.precisions
        if any(_installed(each.replace("-", "_")) for each in framework.distributions)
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


def _run(flags: list[str], results: str) -> int:
    command = [sys.executable, "-m", "orchestrator", "run", "--results-dir", results, *flags]
    with subprocess.Popen(command) as process:
        try:
            return process.wait(_LIMIT_S)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGTERM)
            return process.wait()


def _is_known(cell: "CellSummary") -> bool:
    """OpenNN's training steps are never captured."""
    return (cell.framework, cell.task) == ("opennn", "training")


def _check(part: str, flags: list[str], out: Path) -> bool:
    from checks.readings_check import readings_report
    from orchestrator.app.reports import summary_of
    from orchestrator.report import markdown
    from orchestrator.store.results import ResultFolder

    with tempfile.TemporaryDirectory() as results:
        code = _run(flags, results)
        if not (stored := ResultFolder.stored(results)):
            return False
        summary = summary_of(stored[-1])
        said = " ".join(f"{cell.reason} {cell.warnings}" for cell in summary.cells)
        for log in sorted(set(re.findall(r"logs/[\w.-]+\.log", said))):
            tail = (stored[-1].path / log).read_text(errors="replace").splitlines()[-25:]
            print(f"--- {log}", *tail, sep="\n")
    # A path that fell back to another, or was dropped from a race, has not been shown to work;
    # nor has a profiler that saw nothing, or a missing ceiling.
    strayed = [
        cell
        for cell in summary.cells
        if (cell.path_used and cell.path not in ("best", cell.path_used) and not _is_known(cell))
        # No bus is that fast: nothing was copied.
        or (cell.transfer and cell.device != "cpu" and (cell.units_per_s or 0) > 1000)
        or any("dropped" in warning for warning in cell.warnings)
        or (cell.profile and cell.profile.profiler and not cell.profile.operators)
        or ("profile" in part and cell.path_used and not cell.ceiling)
    ]
    report, sound = readings_report(summary)
    # Where nothing could run, each cell says why.
    ran = code == 0 or {cell.status for cell in summary.cells} == {"unsupported"}
    passed = ran and not strayed and sound
    on_gpu = any(cell.device != "cpu" for cell in summary.cells)
    hardware = summary.host.gpus[0].name if on_gpu else "cpu"
    file = out / f"{re.sub(r'[^a-z0-9]+', '-', hardware.lower())}-{part}.md"
    text = markdown.render(summary).replace(
        "# Fairlap", f"# {part}: {'passed' if passed else 'failed'}", 1
    )
    text += report
    out.mkdir(parents=True, exist_ok=True)
    file.write_text(re.sub(r"(?<![\w/])(/[\w.+-]+){2,}", "(path)", text))
    print(f"{part} {'passed' if passed else 'FAILED'}; wrote {file}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="parts to run, or `list`; all of them if none")
    parser.add_argument("--out", type=Path, default=Path("docs/hardware"))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    arguments = parser.parse_args()
    if missing := [module for module in _NEEDED_THERE if not _installed(module)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}. Name another: PYTHON=...")
    if missing := [module for module in _NEEDED if not _installed(module)]:
        sys.exit(
            f"{sys.executable} lacks {', '.join(missing)}. On a machine with a network, run `make "
            f"gpu-kit KIT_PYTHON=3.{sys.version_info[1]}`, and bring .gpu-kit/ along."
        )
    shared, parts = _parts(arguments.device)
    if arguments.parts == ["list"]:
        print(*parts, sep="\n")
        return 0
    if unknown := [part for part in arguments.parts if part not in parts]:
        parser.error(f"no part {unknown[0]} here; choose from {', '.join(parts)}")
    outcomes = [
        _check(part, shared + parts[part], arguments.out) for part in arguments.parts or parts
    ]
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
