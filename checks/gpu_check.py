"""`make gpu-check`: every CUDA path of the frameworks in this interpreter, with outputs and
the monitor's readings checked.

It needs neither Docker nor a network. Each part is stopped before ten minutes are up, and writes a
Markdown file with no paths, host names or GPU ids, fit to commit.
"""

import argparse
import importlib.util
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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
    "jinja2",
    "psutil",
    "pynvml",
    "PIL",
)
_NEEDED_THERE = ("numpy", "scipy", "torch")


def _installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _run(flags: list[str], results: str) -> int:
    command = [sys.executable, "-m", "orchestrator", "run", "--results-dir", results, *flags]
    # The kit has no matplotlib.
    command += ["--charts", "off"]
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
        "## Fairlap", f"# {part}: {'passed' if passed else 'failed'}", 1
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
    from checks.gpu_parts import parts_for

    shared, parts = parts_for(arguments.device)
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
