"""What a run in ONNX Runtime would say of each of many ONNX files, without timing them."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file

from orchestrator.analysis.check import Tensors, arithmetic, check_for
from orchestrator.domain.errors import UsageError
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case, CellError
from orchestrator.measure.stored_fixture import StoredFixture
from orchestrator.plan import costs
from orchestrator.plan.support import file_precision
from orchestrator.sources.onnx_file.shapes import batch_axes, dynamic_axes
from orchestrator.sources.onnx_file.source import SOURCE
from orchestrator.store import shipped

ROOT = Path(__file__).parents[2]


@dataclass
class Trial:
    """One file. `status` is that of its cell, or `refused` for a usage error."""

    name: str
    folder: Path
    status: str = "ok"
    reason: str = ""

    def prepare(self, file: Path, axis_size: int) -> None:
        """Writes the request for the fixture maker, with every dynamic axis at `axis_size`."""
        self._model = model = SOURCE.find(str(file))
        self._case = case = Case(
            model=model.name,
            task="inference",
            scenario="throughput",
            device="cpu",
            image_size=None,
            precision=file_precision(model) or "fp32",
            batch=axis_size if batch_axes(model) else model.batch,
        )
        absent = ("family", "definition", "factory", "image_size", "sequence_length", "size")
        request = {
            **dict.fromkeys((*absent, "classes")),
            **SOURCE.fixture_request(model, case, dict.fromkeys(dynamic_axes(model), axis_size)),
            **model.model_dump(include={"format", "config", "loading", "thinning"}),
            **{"task": case.task, "file": file.name, "batch": case.batch, "seed": 0},
            **{"rows": costs.reference_rows(model, case), "arithmetic": arithmetic(case)},
            **{"photo_rows": 0, "calibration_batch": 0, "int8_batches": 1},
        }
        SOURCE.folder_for_reference(model, self.folder / "source")
        (self.folder / "request.json").write_text(json.dumps(request), encoding="utf-8")

    def inputs(self, which: str) -> Tensors:
        return load_file(self.folder / f"shared/inputs-{which}.safetensors")

    def outputs(self) -> dict[str, Tensors]:
        return {which: load_file(self.folder / f"outputs-{which}.safetensors") for which in "ab"}

    def finish(self) -> None:
        outcome = json.loads((self.folder / "outcome.json").read_bytes())
        if "facts" in outcome:
            names = dict.fromkeys(("id", "weights", "dataset", "made_with"), "")
            self.fixture = Fixture(**names, sha256={}, samples=[], **outcome["facts"])
            self.status, self.reason = self.verdict(self.outputs())
        else:
            self.status, self.reason = outcome["status"], outcome["reason"]

    def verdict(self, outputs: dict[str, Tensors]) -> tuple[str, str]:
        """The status and the reason that the output check gives these outputs."""
        references = StoredFixture(self.fixture, self.folder, self._model).references
        try:
            check_for(self._case).verify(
                Run(cell="", round=1), outputs, references, self.fixture, self._case
            )
        except CellError as error:
            return error.status, error.reason
        return "ok", ""


def in_onnx_runtime(python: str, module: str, *arguments: object) -> int:
    """Runs one of this package's programs, and returns its exit code."""
    env = os.environ | shipped.catalog().frameworks["onnxruntime"].env
    command = [python, "-m", f"checks.onnx_backend.{module}", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=env, check=False).returncode


def tried(python: str, files: Sequence[Path], folder: Path, axis_size: int = 3) -> list[Trial]:
    """Makes all the fixtures in one process of ONNX Runtime's interpreter `python`."""
    trials = [Trial(file.stem, folder / file.stem) for file in files]
    for trial, file in zip(trials, files, strict=True):
        try:
            trial.prepare(file, axis_size)
        except UsageError as error:
            trial.status, trial.reason = "refused", str(error).partition(".onnx: ")[2]
    # A negative code is that of a signal, after which the worker can go on with the next file.
    while (code := in_onnx_runtime(python, "worker", folder)) < 0:
        pass
    if code:
        raise RuntimeError(f"the worker ended with the exit code {code}")
    for trial in trials:
        if trial.status == "ok":
            trial.finish()
    return trials
