"""`make check-sources`: each built-in model against the library that it comes from.

BERT base and DistilBERT take the hub's weights, and run in all four engines. An engine's error
against the library is at most its own against the reference, plus the reference's.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from checks.models_check import ENGINES, MODELS
from checks.targets import tell
from orchestrator.app.benchmark import run
from orchestrator.app.configure import request
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store import shipped
from orchestrator.store.cache import Cache

_TRAINED = ("bert-base", "distilbert")
_MOST = 1e-4


def _check(name: str, runtime: str, python: Path, results: str) -> list[bool]:
    model, trained = shipped.catalog().models[name], name in _TRAINED
    flags = {"model": name, "frameworks": ENGINES if trained else "pytorch:eager", "batch": 2}
    flags |= {"device": "cpu", "quick": True, "run_seconds": 0.1, "runtime": runtime}
    flags |= {"results_dir": results} | ({"weights": "hub"} if trained else {})
    done = run.run(request.read(flags), ConsoleProgress())
    (fixture,) = (Cache().root / "fixtures" / each for each in done.folder.manifest().fixtures)
    command = [python, "-P", Path(__file__).parent / "bare/sources.py", name, fixture]
    theirs = json.loads(subprocess.check_output([*map(str, command), *[str(model.hub)] * trained]))
    count = model.cost.parameters
    met = [
        tell(
            f"{name}: {theirs['parameters']:,} parameters",
            f"{count:,}",
            theirs["parameters"] == count,
        )
    ]
    for cell in done.summary.cells:
        error = theirs["error"] + (cell.output_error if cell.status == "ok" else 1)
        said = (
            f"{name}, {cell.contender}: {error:.1e}, of which the reference's {theirs['error']:.1e}"
        )
        met.append(tell(said, f"under {_MOST:g}", error < _MOST))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=",".join(MODELS))
    parser.add_argument("--runtime", default="auto")
    given, version = parser.parse_args(), shipped.catalog().frameworks["pytorch"].version
    with tempfile.TemporaryDirectory(dir=Cache().folder()) as folder:
        python, packages = Path(folder, "bin/python"), ("torchvision", "transformers")
        subprocess.run([find_uv_bin(), "venv", "-q", "-p", sys.executable, folder], check=True)
        install = [find_uv_bin(), "pip", "install", "-q", "-p", str(python), f"torch=={version}"]
        subprocess.run([*install, *packages], check=True)
        met = [
            ok
            for name in given.model.split(",")
            for ok in _check(name, given.runtime, python, folder)
        ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
