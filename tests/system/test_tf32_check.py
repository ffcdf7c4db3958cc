"""A GPU's fp32 check, held against outputs that are really computed in TF32 and in bf16."""

import json
import subprocess

import pytest
from safetensors.numpy import load_file

from orchestrator.analysis import check
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import ReadBack, Run
from orchestrator.domain.work import CellError
from orchestrator.measure import setup_warnings
from orchestrator.measure.fixtures import Fixtures
from orchestrator.measure.stored_fixture import StoredFixture
from orchestrator.tasks.training import check as training_check
from tests.helpers import ROOT, interpreter
from tests.unit.samples import CATALOG, manifest

pytestmark = pytest.mark.frameworks
TF32, BF16 = ("tf32", "tf32-rounded"), ("bf32", "bf16")


class Emulated:
    """The fixture of a GPU's fp32 case, and workers' outputs for it in each arithmetic."""

    def __init__(self, cli, config=None, factory=None, **flags):
        self.stored = manifest(device="cuda", precision="fp32", **flags)
        self.case, self.folder = self.stored.plan.heats[0].case, cli.cwd
        request = Fixtures(None, CATALOG, self.stored.options, {}, None, [])._request(self.case)
        request["config"] |= config or {}
        if factory:
            request |= {"format": "torch", "file": factory.name, "factory": "make"}
            request |= {"image_size": None, "definition": None}
        (self.folder / "request.json").write_text(json.dumps(request))
        command = [interpreter(cli, "pytorch"), "-m", "tests.emulated_worker", self.folder]
        env = cli.env | ({"WORKER_MODEL": str(factory.parent)} if factory else {})
        subprocess.run(command, cwd=ROOT, env=env, check=True)
        facts = json.loads((self.folder / "facts.json").read_text())
        names = dict.fromkeys(("id", "weights", "dataset", "made_with"), "")
        self.fixture = Fixture(**names, sha256={}, samples=[], **facts)

    def _read(self, stem, which):
        return load_file(self.folder / f"{stem}-{which}.safetensors")

    def _check(self, arithmetic):
        fixture, case = self.fixture, self.case
        if fixture.training:
            seen = {"version": "1", "device": "cuda", "precision": "fp32", "threads": 1, "path": ""}
            run = Run(
                cell="", round=1, read_back=ReadBack(**seen, dropout=fixture.training.dropout)
            )
            updates, exact = self._read(arithmetic, "a"), self._read("reference", "a")
            training_check.check(run, updates, exact, fixture, case)
            return
        outputs = {which: self._read(arithmetic, which) for which in "ab"}
        references = StoredFixture(fixture, self.folder, None).references
        check.check_for(case).verify(Run(cell="", round=1), outputs, references, fixture, case)

    def statuses(self, arithmetics):
        statuses = []
        for arithmetic in arithmetics:
            try:
                self._check(arithmetic)
                statuses.append("ok")
            except CellError as error:
                statuses.append(error.status)
        return statuses

    @property
    def warns(self):
        warnings = setup_warnings.of_case(self.case, self.fixture, self.stored.host)
        return any("cannot tell TF32 from bf16" in warning for warning in warnings)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param({"task": "matmul", "matrix_size": "512"}, id="a matrix multiplication"),
        pytest.param({}, id="the main job", marks=pytest.mark.long),
    ],
)
def test_tf32_passes_and_bf16_fails(cli, flags):
    emulated = Emulated(cli, **flags)
    assert emulated.statuses(TF32) == ["ok", "ok"]
    assert emulated.statuses(BF16) == ["wrong_output", "wrong_output"]
    assert not emulated.warns


def test_a_users_module_gets_a_bound_between_tf32_and_bf16(cli):
    """Its parameters ask for gradients, as a built-in model's tensors do not."""
    emulated = Emulated(cli, factory=ROOT / "examples/models/tagger.py", batch="8")
    errors, allowed = emulated.fixture.errors, check.band(emulated.fixture, emulated.case)
    assert max(errors[name] for name in TF32) < allowed.tolerance < min(errors[n] for n in BF16)
    assert not emulated.warns


@pytest.mark.long
def test_a_model_without_a_gap_to_bf16_operands_warns_and_still_refuses_bf16(cli):
    emulated = Emulated(cli, model="distilbert", batch="2")
    assert emulated.statuses([*TF32, "bf16"]) == ["ok", "ok", "wrong_output"]
    assert emulated.warns


@pytest.mark.long
@pytest.mark.parametrize(
    "flags",
    [
        pytest.param({"config": {"blocks": [1, 1]}, "batch": "16"}, id="a shallow ResNet"),
        pytest.param({"model": "distilbert", "batch": "2", "sequence_length": "32"}, id="text"),
    ],
)
def test_training_in_tf32_passes_and_in_bf16_fails_or_is_warned_of(cli, flags):
    emulated = Emulated(cli, task="training", **flags)
    assert emulated.statuses(TF32) == ["ok", "ok"]
    assert emulated.warns or emulated.statuses(BF16) == ["wrong_output", "wrong_output"]
