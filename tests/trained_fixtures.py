"""Training fixtures that the real maker made of users' models, and the real check's verdicts."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from safetensors.numpy import load_file

from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import ReadBack, Run
from orchestrator.domain.work import Case, CellError
from orchestrator.tasks.training import optimizers
from orchestrator.tasks.training.check import check
from tests.helpers import ROOT

HUB = {"library": "transformers", "trust_remote_code": False, "image_size": None}
HUB |= {"takes_audio": False}


@dataclass
class Trained:
    """`model` is a factory of trained_modules.py, a file of trained_keras.py, or hub:NAME."""

    model: str
    loss: str = "cross-entropy"
    optimizer: str = "momentum"
    batch: int = 6
    precision: str = "fp32"
    settings: dict = field(default_factory=dict)
    # For a Keras model that was compiled: whether its loss takes logits.
    from_logits: bool | None = None
    seed: int = 0
    folder: Path | None = None

    def _source(self):
        if self.model.startswith("hub:"):
            sizes = {"sequence_length": 6}
            return {"format": "hub", "file": self.model[4:], "loading": HUB, "axes": sizes}
        if "." not in self.model:
            return {"format": "torch", "file": "trained_modules.py", "factory": self.model}
        loading = {"keras_file": self.model}
        if self.from_logits is not None:
            loading["compiled_loss"] = {"name": self.loss, "from_logits": self.from_logits}
        return {"format": "keras", "file": self.model, "loading": loading}

    def request(self):
        absent = ("family", "definition", "image_size", "sequence_length", "size", "classes")
        return dict.fromkeys((*absent, "factory")) | {
            **{"task": "training", "config": {}, "axes": {}, "shapes": {}, "thinning": 1},
            **{"batch": self.batch, "rows": list(range(min(8, self.batch))), "seed": self.seed},
            **{"photo_rows": 0, "calibration_batch": 0, "int8_batches": 0},
            **{"arithmetic": self.precision, "parameters": {"loss": self.loss}},
            "optimizer": optimizers._USUAL[self.optimizer].model_dump(),
            **self._source(),
        }

    @cached_property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @cached_property
    def fixture(self):
        assert "refusal" not in self.results, self.results["refusal"]
        names = dict.fromkeys(("id", "weights", "dataset", "made_with"), "")
        kind = self._source()["format"]
        return Fixture(**names, sha256={}, samples=[], format=kind, **self.results["facts"])

    def tensors(self, name):
        return load_file(self.folder / f"{name}.safetensors")

    def verdict(self, **changed):
        """The run as the check leaves it, with some of the worker's tensors changed."""
        fixed = {"model": "m", "task": "training", "scenario": "throughput", "device": "cpu"}
        case = Case(**fixed, image_size=None, precision=self.precision, batch=self.batch)
        fixture = self.fixture
        run = Run(cell="", round=1, read_back=ReadBack(**self.results["read_back"]))
        try:
            check(run, self.tensors("found") | changed, self.tensors("reference-a"), fixture, case)
        except CellError as error:
            run.status, run.reason = error.status, error.reason
        return run


def train(python, cases, folder):
    """Trains them all in one process of the interpreter `python`."""
    for name, case in cases.items():
        case.folder = folder / name
        case.folder.mkdir()
        (case.folder / "request.json").write_text(json.dumps(case.request()))
        (case.folder / "settings.json").write_text(json.dumps(case.settings))
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([python, "-m", "tests.own_training", folder], cwd=ROOT, env=env, check=True)
    return cases
