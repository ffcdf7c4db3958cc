"""`make check-hub`: six models, by their hub ids alone, in three engines and in containers."""

import argparse
import sys
import tempfile

from checks.targets import tell
from orchestrator.app.benchmark import run
from orchestrator.app.configure import request
from orchestrator.domain.errors import FairlapError
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store.cache import Cache

MODELS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "timm/resnet18.a1_in1k",
    "google/vit-base-patch16-224",
    "distilbert/distilgpt2",
    "openai/whisper-tiny",
    "facebook/detr-resnet-50",
)


def _check(hub_id: str, flags: dict[str, object]) -> list[bool]:
    try:
        done = run.run(request.read(flags | {"model": hub_id}), ConsoleProgress())
    except FairlapError as error:
        return [tell(f"{hub_id}: {error}", "ok", False)]
    met = []
    for cell in done.summary.cells:
        is_ok = cell.status == "ok"
        detail = f"error {cell.output_error:.1e} on {cell.path_used}" if is_ok else cell.reason
        met.append(tell(f"{hub_id}, {cell.contender}: {cell.status}, {detail}", "ok", is_ok))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=",".join(MODELS))
    parser.add_argument("--frameworks", default="pytorch,onnxruntime,openvino")
    parser.add_argument("--runtime", default="docker")
    parser.add_argument("--device", default="cpu")
    given = vars(parser.parse_args())
    flags = given | {"precision": "fp32", "quick": True, "run_seconds": 0.1, "ceiling": "off"}
    with tempfile.TemporaryDirectory(dir=Cache().folder()) as results:
        flags["results_dir"] = results
        met = [ok for hub_id in given["model"].split(",") for ok in _check(hub_id, flags)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
