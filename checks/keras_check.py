"""`make check-keras`: a Keras application is ok in TensorFlow, ONNX Runtime and OpenVINO.

Its weights are seeded, unless `--weights imagenet` downloads the trained ones from Keras's site.
The file is saved in TensorFlow's local environment, and then measured in containers.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from checks.targets import tell
from orchestrator.app.benchmark import run
from orchestrator.app.configure import request
from orchestrator.app.context.run_context import open_run_context
from orchestrator.report.progress import ConsoleProgress

_ENGINES = "tensorflow,onnxruntime,openvino"


def _tensorflows_python() -> str:
    asked = request.read({"frameworks": "tensorflow", "runtime": "local"})
    with open_run_context(asked, ConsoleProgress()) as context:
        order = context.sites.order(asked.contenders[0], "cpu", context.host())
        return context.sites.build(order).environment.location


def _check(name: str, given: argparse.Namespace, folder: Path) -> list[bool]:
    file, script = folder / f"{name}.keras", Path(__file__).parent / "bare/keras_application.py"
    subprocess.run([_tensorflows_python(), "-P", script, name, given.weights, file], check=True)
    flags = {"model": str(file), "frameworks": given.frameworks, "batch": 2, "device": "cpu"}
    flags |= {"quick": True, "runtime": given.runtime, "results_dir": str(folder / "results")}
    done = run.run(request.read(flags), ConsoleProgress())
    for fixture in done.folder.manifest().fixtures.values():
        print(f"{name}, {given.weights} weights. The reference is {fixture.reference}.")
    met = []
    for cell in done.summary.cells:
        detail = f"error {cell.output_error:.1e}" if cell.status == "ok" else cell.reason
        said = f"{name}, {cell.contender}, {cell.runtime}: {cell.status}, {detail}"
        met.append(tell(said, "ok", cell.status == "ok"))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--application", default="MobileNetV2,ResNet50")
    parser.add_argument("--weights", default="seeded", choices=["seeded", "imagenet"])
    parser.add_argument("--frameworks", default=_ENGINES)
    parser.add_argument("--runtime", default="docker")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = [ok for n in given.application.split(",") for ok in _check(n, given, Path(folder))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
