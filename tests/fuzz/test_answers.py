"""Whatever a worker answers, its run ends with a status and can be stored and summed up."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from orchestrator.analysis.summarize import summarize
from orchestrator.domain.fixture import Classes, Fixture
from orchestrator.domain.run import Run
from orchestrator.domain.work import CellError, Status
from orchestrator.measure.pace import Pace
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.rounds import run_round
from orchestrator.measure.runner import Runner
from orchestrator.report import terminal
from orchestrator.runtimes.output import Output
from orchestrator.runtimes.process import Process
from orchestrator.runtimes.runtime import Workspace
from tests.fuzz.mutations import changed, damaged
from tests.protocol_schema import validate_strictly
from tests.unit.samples import CATALOG, manifest

MANIFEST = manifest(frameworks="pytorch:eager", batch=2, run_seconds=0.4)
LOGITS = {"a": np.array([[1, 2], [3, 4]], "f4"), "b": np.array([[9, 2], [1, 7]], "f4")}
CLASSES = Classes(output="logits", rows=[0, 1], reference={"a": [1, 1], "b": [0, 1]})
SEEN = {"version": "1", "device": "cpu", "precision": "fp32", "threads": 4, "path": "eager"}
TURN = {"depth": 1, "seconds": [0.2, 0.2], "began": 1.0}
SOUND = {
    "ready": {"event": "ready"},
    "warm": {"event": "warm", "seconds": [0.2], "sync_s": 0.0, "in_flight": 1},
    "outputs": {"event": "outputs", "read_back": SEEN | {"warnings": ["w"]}, "cpus": [0]},
    "turn": {"event": "turn"},
    "finish": {"event": "finish"},
    "run.json": {"first_pass_s": 1, "compile_s": 1, "peak_memory_bytes": 1}
    | {"warmup_s": [0.2], "turns": [TURN]},
    **{
        f"{label}-{w}.safetensors": save({"logits": LOGITS[w]})
        for label in ("before", "after")
        for w in "ab"
    },
}


def encoded(answer):
    return answer if isinstance(answer, bytes) else json.dumps(answer).encode()


class Replaying(Process):
    """The real reading of replies, fed from a script."""

    freeze = thaw = remove = _close_stdin = _cpu_seconds = lambda self: None

    def __init__(self, launch, script, commands):
        """Every command that it is sent is appended to `commands`."""
        super().__init__(launch.log)
        self.script, self.commands = script, commands
        for name in (name for name in script if "." in name):
            (launch.mounts["out"].path / name).write_bytes(encoded(script[name]))
        self._reply("ready")

    def _reply(self, event):
        self._output.stdout(b"\n@fairlap " + encoded(self.script[event]) + b"\n")

    def _write(self, line):
        self.commands.append(json.loads(line))
        self._reply(self.commands[-1]["command"])

    def _death(self):
        return CellError(Status.FAILED, "it died")


@pytest.fixture(scope="module")
def run_with(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    workshop = Workspace(SimpleNamespace(folder=lambda *_: folder), folder, None, None)
    runtime = SimpleNamespace(name="local", workshop=workshop, wait_until_ready=lambda: None)
    record = Fixture.model_construct(
        rows=[0, 1], samples=["x"], errors={"fp32": 1e-6}, fault_error=1, classes=CLASSES
    )
    references = {which: {"logits": exact.astype("f8")} for which, exact in LOGITS.items()}
    fixture = SimpleNamespace(
        record=record,
        references=references,
        shared=folder,
        checkpoint=None,
        model=CATALOG.models["resnet50"],
    )
    (cell,) = MANIFEST.plan.cells
    pace, framework = Pace.of(MANIFEST.options, cell.case), CATALOG.frameworks["pytorch"]

    def run(script, commands=None):
        start = partial(Replaying, script=script, commands=[] if commands is None else commands)
        site = SimpleNamespace(key="k", runtime=runtime, start=start)
        entry = PreparedCell(cell, framework, site, fixture, "eager", 4, (), (), pace, 1, 1)
        runner = Runner(entry, Run(cell=cell.id, round=1), Path("/dev/null"), False)
        (done,) = run_round([runner], False, lambda _: None)
        stored = Run.model_validate_json(done.model_dump_json())
        assert stored == done
        assert terminal.render(summarize(MANIFEST, [stored])).encode()
        assert bool(done.turns) == (done.status == Status.OK) == (done.reason is None)
        return done

    return run


def test_the_sound_script_passes_and_is_sent_commands_that_fit_the_schema(run_with):
    commands = []
    assert run_with(SOUND, commands).status == Status.OK
    assert {command["command"] for command in commands} == {"warm", "outputs", "turn", "finish"}
    for command in commands:
        validate_strictly(command, "Command")


@pytest.mark.parametrize("name", [name for name in SOUND if not name.startswith("after")])
@given(data=st.data())
def test_any_answer_ends_in_a_status(run_with, name, data):
    sound = SOUND[name]
    if isinstance(sound, bytes):
        header, body = json.loads(sound[8:-16]), sound[-16:]
        headers = changed(header).map(encoded)
        others = headers.map(lambda text: len(text).to_bytes(8, "little") + text + body)
    else:
        others = changed(sound) | changed({"event": "error", "status": "failed", "reason": "r"})
    run_with(SOUND | {name: data.draw(others | damaged(encoded(sound)))})


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("ready", b"[" * 100_000),
        ("ready", {"event": "error", "reason": "\ud800"}),
        ("ready", {"event": "\ud800"}),
        ("warm", {"event": "warm", "seconds": [1e-320]}),
        ("warm", {"event": "warm", "seconds": [10**400]}),
        ("outputs", {"event": "outputs", "read_back": SEEN | {"path": "\ud800"}}),
        ("run.json", SOUND["run.json"] | {"turns": [TURN | {"depth": 0}]}),
        ("run.json", SOUND["run.json"] | {"turns": [TURN | {"depth": 1000}]}),
        ("run.json", SOUND["run.json"] | {"first_pass_s": float("nan")}),
        ("before-a.safetensors", save({"logits": np.ones((2, 10**6), "f4")})),
        ("before-a.safetensors", save({"logits": LOGITS["a"].astype("c8") * 1j})),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_answers_that_must_fail_their_run(run_with, name, answer):
    assert run_with(SOUND | {name: answer}).status != Status.OK


unmarked = st.binary(max_size=20).filter(lambda data: b"@fairlap " not in data)


@given(st.lists(unmarked, max_size=4), st.integers(1, 30))
def test_a_reply_survives_any_chatter_however_the_stream_is_cut(chatter, size):
    stream = b'\n@fairlap {"event": "turn"}\n'.join([b"", *chatter])
    output = Output(Path("/dev/null"))
    for at in range(0, len(stream), size):
        output.stdout(stream[at : at + size])
    output.end()
    assert list(iter(output.replies.get, None)) == [{"event": "turn"}] * len(chatter)
