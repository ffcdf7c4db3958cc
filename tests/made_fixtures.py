"""Fixtures that the real maker made of factories, and the real check's verdict on any outputs."""

import json
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors.numpy import load_file

from orchestrator.analysis.check import check_for
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case, CellError
from orchestrator.measure.stored_fixture import StoredFixture
from tests.helpers import ROOT


@dataclass
class Wanted:
    factory: str
    batch: int
    precision: str = "fp32"
    paths: tuple = ("eager",)
    inner_faults: int = 0
    seed: int = 0

    @property
    def name(self):
        return f"{self.factory}-{self.batch}-{self.precision}-{self.seed}"

    def request(self, file):
        absent = ("family", "definition", "image_size", "sequence_length", "size", "classes")
        return dict.fromkeys(absent) | {
            **{"task": "inference", "config": {}, "axes": {}, "shapes": {}, "thinning": 1},
            **{"format": "torch", "file": file.name, "factory": self.factory, "seed": self.seed},
            **{"batch": self.batch, "rows": list(range(min(8, self.batch)))},
            **{"photo_rows": 0, "calibration_batch": 0, "int8_batches": 0},
            "arithmetic": self.precision,
        }


@dataclass
class Made:
    wanted: Wanted
    folder: Path

    @cached_property
    def facts(self):
        return json.loads((self.folder / "facts.json").read_text())

    @cached_property
    def fixture(self):
        assert "refusal" not in self.facts, self.facts["refusal"]
        names = dict.fromkeys(("id", "weights", "dataset", "made_with"), "")
        return Fixture(**names, sha256={}, samples=[], **self.facts)

    @cached_property
    def references(self):
        return StoredFixture(self.fixture, self.folder, None).references

    def outputs(self, label="eager"):
        return {which: load_file(self.folder / f"{label}-{which}.safetensors") for which in "ab"}

    def verdict(self, outputs):
        """The run as the check leaves it."""
        fixed = {"model": "m", "task": "inference", "scenario": "throughput", "device": "cpu"}
        wanted, run = self.wanted, Run(cell="", round=1)
        case = Case(**fixed, image_size=None, precision=wanted.precision, batch=wanted.batch)
        try:
            check_for(case).verify(run, outputs, self.references, self.fixture, case)
        except CellError as error:
            run.status, run.reason = error.status, error.reason
        return run


def make(python, file, all_wanted, folder, env):
    """Makes them all in one process of PyTorch's interpreter `python`."""
    made = [Made(wanted, folder / wanted.name) for wanted in all_wanted]
    for one in made:
        one.folder.mkdir()
        (one.folder / "request.json").write_text(json.dumps(one.wanted.request(file)))
        (one.folder / "wanted.json").write_text(json.dumps(vars(one.wanted)))
    env = env | {"WORKER_MODEL": str(file.parent), "OMP_NUM_THREADS": "1"}
    subprocess.run([python, "-m", "tests.fixture_maker", folder], cwd=ROOT, env=env, check=True)
    return made
