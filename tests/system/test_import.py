"""The JSON of OpenNN's runner, and its flags."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchestrator
from orchestrator.domain.errors import UsageError
from orchestrator.inputs import runner_json
from tests.helpers import ROOT, STAND_IN_GPUS, validate

TEXT = (ROOT / "tests/runner.json").read_text()


def test_imported_figures_are_marked_and_have_no_verdict(cli):
    done = cli("import", ROOT / "tests/runner.json", "--charts", "on")
    assert done.statuses == ["ok", "ok", "ok", "failed"]
    first = done.ok().cells[0]
    assert (first["checked"], first["output_error"], first["runs"]) == (False, None, 5)
    assert first["throughput"] == {"median": 3000, "stdev": pytest.approx(5**0.5), "ci95": None}
    (ratio,) = done.summary["ratios"]
    assert (ratio["ratio"], ratio["ci95"], ratio["verdict"]) == (
        pytest.approx(1.5),
        None,
        "inconclusive",
    )
    charts = list(done.folder.glob("charts/*-throughput.svg"))
    assert len(charts) == 2
    for file in (done.folder / "summary.md", done.folder / "report.html", *charts):
        assert "unchecked" in file.read_text()
    validate(done.summary, "summary")
    validate(done.manifest, "manifest")
    assert orchestrator.load(done.folder).passes.empty
    assert "cannot go on" in cli("run", "--resume", "latest").err


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"results"', '"results" 1', "not JSON"),
        ('"results"', '"outcomes"', "results is missing"),
        ("3000", "NaN", "results.fp32.opennn.samples_per_sec_median is wrong"),
        ('"bf16"', '"fp32"', "'fp32' is given twice"),
        ("inference", "training", "is of training"),
    ],
)
def test_a_malformed_file_is_one_message_and_stores_nothing(cli, old, new, words):
    (cli.cwd / "bad.json").write_text(TEXT.replace(old, new))
    refused = cli("import", "bad.json")
    (message,) = refused.err.splitlines()
    assert (refused.code, words in message, refused.results.exists()) == (2, True, False)


def _places(value):
    for key, child in value.items() if isinstance(value, dict) else ():
        yield value, key
        yield from _places(child)


@given(st.data())
def test_any_value_anywhere_is_read_or_refused(tmp_path_factory, data):
    content, file = json.loads(TEXT), tmp_path_factory.getbasetemp() / "runner.json"
    holder, key = data.draw(st.sampled_from(list(_places(content))))
    odd = [None, True, 0, -1, 10**400, 1e-300, float("inf"), "", "\ud800", "x" * 999, [], {}, [{}]]
    holder[key] = data.draw(st.sampled_from(odd))
    file.write_text(json.dumps(content))
    try:
        said = f"file: {runner_json.read(file, 'file').host.model_dump_json()}"
    except UsageError as error:
        said = str(error)
    assert said.startswith("file")
    assert len(said.encode()) < 1000


def test_the_runners_flags_work(cold):
    flags = "--dataset cifar10 --batch 128 --runs 5 --precision both --engines pytorch,tensorflow"
    env = STAND_IN_GPUS | {"CUDA_VISIBLE_DEVICES": "0"}
    heats = json.loads(cold("run", *flags.split(), "--dry-run", "--json", env=env).ok().out)[
        "heats"
    ]
    assert [(h["case"]["precision"], len(h["cells"]), len(h["rounds"])) for h in heats] == [
        ("fp32", 2, 5),
        ("bf16", 2, 5),
    ]
