"""Holds the Python harness and the C++ harness against the protocol's schema."""

import dataclasses
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest
from safetensors.numpy import save_file

from orchestrator.domain import protocol
from orchestrator.measure import answers
from orchestrator.measure.job import job_for
from tests.helpers import ROOT, tree
from tests.protocol_schema import validate_strictly
from tests.unit.samples import CATALOG, manifest
from workloads.harness import adapter

# The keys of a job before the protocol had versions.
VERSION_1_KEYS = {
    *("model", "task", "image_size", "batch", "device", "precision", "threads", "path"),
    *("settings", "flop", "definition", "host_inputs", "copy", "workers", "thinning"),
}
COMMANDS = [
    {"command": "warm", "passes": 2},
    {"command": "outputs", "label": "before"},
    {"command": "turn", "lead_in": 1, "timings": 2, "depth": 3},
    {"command": "profile", "passes": 2},
    {"command": "finish"},
]
# Like tests/cpp/echo_adapter.cpp, it reads the job's parameters back as a warning.
ADAPTER = """
import json, time
from workloads.harness.adapter import Profile, ReadBack

class Timer:
    def start(self): pass
    def stop(self): pass
    def seconds(self): return 0.25

class Adapter:
    device_timer = Timer()
    def __init__(self, job):
        self.job = job
        with job.compiling():
            self.load(job.inputs("a"))
    def load(self, inputs): self.inputs = inputs
    def forward(self): time.sleep(0.002)
    def synchronize(self): pass
    def outputs(self): return self.inputs
    def profile(self, folder, passes): return Profile("trace.json", {"echo": (0.5, passes)})
    def read_back(self):
        return ReadBack("0", "cpu", "fp32", 1, "stock", warnings=[json.dumps(self.job.parameters)])
"""


def make_job(**parameters):
    """A job as the orchestrator writes it."""
    case = manifest().plan.heats[0].case.but(device="cpu", parameters=parameters)
    record = SimpleNamespace(flop_per_sample=1e6)
    fixture = SimpleNamespace(model=CATALOG.models["resnet50"], record=record)
    return job_for(case, fixture, 1, "stock", {"device_s": 0.25, "uuid": "GPU-a"})


def converse(command, folder, job, commands):
    """Runs a program to its end, and returns its replies, each of which must fit the schema."""
    (folder / "job.json").write_text(json.dumps(job))
    for message in commands:
        validate_strictly(message, "Command")
    folders = dict.fromkeys(("WORKER_OUT", "WORKER_FIXTURE", "WORKER_CONTENDER"), str(folder))
    lines = subprocess.run(
        command,
        input="".join(f"{json.dumps(message)}\n" for message in commands),
        stdout=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env=os.environ | folders,
        timeout=120,
        check=False,
    ).stdout.splitlines()
    replies = [json.loads(line.removeprefix("@fairlap ")) for line in lines if line]
    for reply in replies:
        validate_strictly(reply, "Reply")
    return replies


@pytest.fixture(params=["python", "c++"])
def serve(request, tmp_path):
    """A function that takes a job through a whole run of a real harness."""
    for which in "ab":
        save_file({"images": np.ones((1, 3, 2, 2), "f4")}, tmp_path / f"inputs-{which}.safetensors")
    if request.param == "c++":
        command = [request.getfixturevalue("program")]
    else:
        tree(tmp_path, {"adapter.py": ADAPTER})
        command = [sys.executable, "-m", "workloads.harness.contender"]
    return lambda job: converse(command, tmp_path, job, COMMANDS)


def test_every_message_of_a_whole_run_fits_the_schema(serve, tmp_path):
    job = make_job(new_tokens=16, search="greedy")
    validate_strictly(job, "Job")
    ready, *replies = serve(job)
    assert ready == {"event": "ready", "protocol_version": protocol.PROTOCOL_VERSION}
    assert [reply["event"] for reply in replies] == [message["command"] for message in COMMANDS]
    (echoed,) = replies[1]["read_back"]["warnings"]
    assert json.loads(echoed) == {"new_tokens": 16, "search": "greedy"}
    assert replies[3]["operators"] == [{"name": "echo", "seconds": 0.5, "calls": 2}]
    validate_strictly(json.loads((tmp_path / "run.json").read_text()), "RunFile")
    assert answers.record(tmp_path / "run.json").turns[0].device_seconds == [0.25, 0.25]


def test_a_job_of_a_newer_version_is_refused(serve):
    newer = protocol.PROTOCOL_VERSION + 1
    (reply,) = serve(make_job() | {"protocol_version": newer})
    assert (reply["event"], reply["status"]) == ("error", "failed")
    assert f"the job uses version {newer} of the worker protocol" in reply["reason"]
    assert f"only up to version {protocol.PROTOCOL_VERSION}" in reply["reason"]


def test_a_job_of_version_1_runs(serve):
    job = {key: value for key, value in make_job().items() if key in VERSION_1_KEYS}
    validate_strictly(job, "Job")
    assert serve(job)[-1] == {"event": "finish"}


def test_a_key_that_a_harness_does_not_know_is_ignored(serve):
    assert serve(make_job() | {"added_later": 1})[-1] == {"event": "finish"}


def test_a_worker_that_names_no_version_speaks_version_1():
    assert answers.reply(protocol.ReadyReply, {}).protocol_version == 1


def test_a_copy_of_the_unversioned_harness_gets_only_the_keys_it_knows(tmp_path, monkeypatch):
    assert make_job().keys() == VERSION_1_KEYS | {"protocol_version", "parameters"}
    monkeypatch.setattr("orchestrator.store.shipped.workloads", lambda: tmp_path)
    assert make_job().keys() == VERSION_1_KEYS
    assert make_job(new_tokens=16)["parameters"] == {"new_tokens": 16}


@pytest.mark.parametrize(
    ("call", "commands", "events"),
    [
        (
            "ceiling.serve(lambda job, kernel: lambda: time.sleep(0.001))",
            [{"command": "time", "passes": 2}],
            ["ready", "time"],
        ),
        ("program.convert(lambda job, out: None)", [], ["converted"]),
    ],
    ids=["ceiling", "converter"],
)
def test_the_other_programs_fit_the_schema(tmp_path, call, commands, events):
    script = f"import time; from workloads.harness import ceiling, program; {call}"
    replies = converse([sys.executable, "-c", script], tmp_path, make_job(), commands)
    assert [reply["event"] for reply in replies] == events


@pytest.mark.parametrize(
    ("dataclass", "definition"), [(adapter.Job, "Job"), (adapter.ReadBack, "ReadBack")]
)
def test_the_harness_has_the_schemas_fields_and_defaults(dataclass, definition):
    schema = protocol.protocol_schema()["$defs"][definition]
    fields = [field for field in dataclasses.fields(dataclass) if field.init]
    assert {field.name for field in fields} == schema["properties"].keys()
    for field in fields:
        has_factory = field.default_factory is not dataclasses.MISSING
        default = field.default_factory() if has_factory else field.default
        assert default == schema["properties"][field.name].get("default", dataclasses.MISSING)


@pytest.mark.parametrize(
    ("message", "definition"),
    [
        ({"event": "turn", "secnods": 1}, "Reply"),
        ({"seconds": [1]}, "Reply"),
        ({"event": "warm", "seconds": []}, "Reply"),
        ({"command": "warm"}, "Command"),
        ({"command": "outputs", "label": "../x"}, "Command"),
    ],
    ids=str,
)
def test_the_schema_rejects_a_wrong_message(message, definition):
    with pytest.raises(jsonschema.ValidationError):
        validate_strictly(message, definition)
