"""Whatever a worker is told or given, it obeys or replies with an error: in Python and in C++."""

import io
import json
import os
import subprocess
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutations import EXTREMES, changed, damaged
from workloads.harness import worker
from workloads.harness.adapter import ReadBack

COMMANDS = [
    {"command": "warm", "passes": 2},
    {"command": "turn", "lead_in": 1, "timings": 2, "depth": 3},
    {"command": "outputs", "label": "x"},
    {"command": "finish"},
]
JOB = {"model": "resnet50", "task": "inference", "device": "cpu", "precision": "fp32"}
JOB |= {"path": "p", "image_size": 2, "batch": 1, "threads": 1, "settings": {}}
IMAGES = {"dtype": "F32", "shape": [1, 3, 2, 2], "data_offsets": [0, 48]}
# More passes than a command of this size could honestly ask for.
RUNAWAY = 1_000_000


def lines(commands):
    return b"".join(json.dumps(command).encode() + b"\n" for command in commands)


def tensors(header):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(48)


class Echo:
    def __init__(self, job):
        self.inputs, self.passes = job.inputs("a"), 0

    def load(self, inputs):
        self.inputs = inputs

    def forward(self):
        self.passes += 1
        if self.passes > RUNAWAY:
            pytest.fail("the worker would never have ended")

    def synchronize(self):
        pass

    def outputs(self):
        return self.inputs

    def read_back(self):
        return ReadBack("0", "cpu", "fp32", 1, "p")


def in_python(env, stdin):
    replies = []
    channel = SimpleNamespace(
        reply=lambda event, **fields: replies.append({"event": event} | fields)
    )
    with (
        mock.patch.dict(os.environ, env),
        mock.patch("workloads.harness.program.Channel", return_value=channel),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin), "utf-8")),
    ):
        return worker.serve(Echo), replies


def in_cpp(program, env, stdin):
    env = env | {"ASAN_OPTIONS": "detect_leaks=0:exitcode=9", "UBSAN_OPTIONS": "exitcode=9"}
    done = subprocess.run(
        [program], env=env, input=stdin, capture_output=True, timeout=30, check=False
    )
    assert done.returncode in (0, 1), done.stderr.decode(errors="replace")
    said = filter(None, done.stdout.splitlines())
    return done.returncode, [json.loads(line.removeprefix(b"@fairlap ")) for line in said]


@pytest.fixture(scope="module", params=["python", "c++"])
def serve(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands") / "out"
    folder.mkdir()
    env = dict.fromkeys(("WORKER_OUT", "WORKER_FIXTURE"), str(folder))
    program = request.getfixturevalue("program") if request.param == "c++" else None

    def served(stdin=None, job=JOB, inputs=None):
        (folder / "job.json").write_text(json.dumps(job))
        for which in "ab":
            content = tensors({"images": IMAGES}) if inputs is None else inputs
            (folder / f"inputs-{which}.safetensors").write_bytes(content)
        stdin = lines(COMMANDS) if stdin is None else stdin
        code, replies = in_cpp(program, env, stdin) if program else in_python(env, stdin)
        events = [reply["event"] for reply in replies]
        assert (events[-1] == "error") == (code == 1)
        assert list(folder.parent.iterdir()) == [folder]
        return replies[-1].get("status", events[-1])

    return served


def test_sound_commands_are_obeyed(serve):
    assert serve() == "finish"


@given(changed(COMMANDS).filter(lambda each: isinstance(each, list)).map(lines))
def test_any_command(serve, stdin):
    assert serve(stdin) != "out_of_memory"


@given(st.sampled_from(COMMANDS).flatmap(lambda each: damaged(json.dumps(each).encode(), 20)))
def test_any_line(serve, stdin):
    assert serve(stdin) != "out_of_memory"


@given(changed(JOB))
def test_any_job(serve, job):
    assert serve(job=job) in ("finish", "failed")


shapes = st.lists(st.sampled_from([0, 1, 3, 4, *EXTREMES[:5]]), min_size=4, max_size=4)
reshaped = st.builds(
    lambda shape, end: {"images": IMAGES | {"shape": shape, "data_offsets": [0, end]}},
    shapes,
    st.sampled_from([0, 48]),
)


@given((changed({"images": IMAGES}) | reshaped).map(tensors) | damaged(tensors({"images": IMAGES})))
def test_any_fixture(serve, inputs):
    assert serve(inputs=inputs) in ("finish", "failed")


@pytest.mark.parametrize(
    "command",
    [
        {"command": "warm", "passes": 2**31},
        {"command": "warm", "passes": -1},
        {"command": "turn", "lead_in": 2**62, "timings": 1, "depth": 1},
        {"command": "turn", "lead_in": 0, "timings": 1, "depth": 1e300},
        {"command": "outputs", "label": "../x"},
    ],
    ids=str,
)
def test_commands_that_must_be_refused(serve, command):
    assert serve(lines([command])) == "failed"


@pytest.mark.parametrize(
    "inputs",
    [
        b"[" * 5000,
        tensors({"images": IMAGES | {"data_offsets": [0, 2**62]}}),
        # The product of its sides wraps around to 0.
        tensors({"images": IMAGES | {"shape": [1, 4, 2**31, 2**31], "data_offsets": [0, 0]}}),
        tensors({"images": IMAGES | {"shape": [-1, -3, 2, 2]}}),
    ],
    ids=["length", "offset", "product", "negative"],
)
def test_fixtures_that_must_be_refused(serve, inputs):
    assert serve(inputs=inputs) == "failed"
