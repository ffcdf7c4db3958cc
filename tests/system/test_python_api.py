"""`orchestrator.run`, `dry_run` and `compare`: in this process, on a thread and in a script."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import matplotlib
import pytest

import orchestrator
from orchestrator.api.arguments import as_flags
from tests import manual, results
from tests.helpers import ROOT, validate

BRIEFLY = {"runtime": "local", "device": "cpu", "batch": 2, "run_seconds": 0.4}
SCRIPT = """
import sys
import orchestrator

try:
    orchestrator.run(
        frameworks="scripted:fast", runtime="local", device="cpu", batch=2, run_seconds=0.4, runs=99
    )
except orchestrator.Interrupted as stop:
    open("kept", "w").write(f"{stop.result.exit_code} {stop.result.summary.cells[0].runs}")
"""


def handlers():
    return {number: signal.getsignal(number) for number in signal.Signals}


@pytest.fixture
def here(scripted, monkeypatch, capfd):
    """Gives this process the command's folder and variables, and fails a test that prints."""
    monkeypatch.chdir(scripted.cwd)
    before = handlers()
    with mock.patch.dict(os.environ, scripted.env, clear=True):
        yield scripted
    assert tuple(capfd.readouterr()) == ("", "")
    assert handlers() == before


def test_a_run_gives_what_load_gives_and_can_be_repeated_and_compared(here):
    events = []
    first = orchestrator.run(
        frameworks=["scripted:fast", "scripted:slow"], runs=2, progress=events.append, **BRIEFLY
    )
    loaded = orchestrator.load("latest")
    assert (type(first), first.path, first.summary) == (type(loaded), loaded.path, loaded.summary)
    assert (first.exit_code, first.succeeded, loaded.succeeded) == (0, True, True)
    fast, slow = first.cells.throughput_median
    assert fast > slow
    assert str(first) == here("report", "latest").ok().out.strip("\n")
    assert re.search("<table.*scripted:fast.*</table>", first._repr_html_(), re.DOTALL)

    case = [event for event in events if event.text.startswith("Case 1 of 1")]
    assert (case[0].kind, case[-1].kind) == ("started", "finished")
    assert list(dict.fromkeys(event.share_done for event in case)) == [0, 0.5, 1]
    assert any(event.detail.startswith("round 2 of 2") for event in case)
    assert first.messages == [event.text for event in events if event.kind == "message"] != []

    with ThreadPoolExecutor(1) as thread:
        second = thread.submit(orchestrator.run, from_=first, runs=1).result()
    assert (second.summary.repeats, second.succeeded) == (first.summary.id, True)
    comparison = orchestrator.compare(first, second)
    assert [match.new.contender for match in comparison.cells] == ["scripted:fast", "scripted:slow"]


def test_a_contender_that_fails_gives_a_result_that_has_not_succeeded(here):
    result = orchestrator.run(frameworks="scripted:nan", runs=1, anonymize=True, **BRIEFLY)
    assert (list(result.cells.status), result.exit_code) == (["wrong_output"], 1)
    assert not result.succeeded
    copy = orchestrator.load(result.anonymized_path)
    assert (copy.manifests[0].anonymized, copy.exit_code) == (True, 1)


def test_a_callback_can_stop_a_run_which_can_then_be_resumed(here):
    seen = []

    def stop_from_the_second_round_on(event):
        seen.append(event.detail)
        if any(detail.startswith("round 2") for detail in seen):
            raise KeyboardInterrupt

    with pytest.raises(orchestrator.Interrupted) as raised:
        orchestrator.run(
            frameworks="scripted:fast", runs=2, progress=stop_from_the_second_round_on, **BRIEFLY
        )
    kept = raised.value.result
    assert (kept.exit_code, kept.summary.cells[0].runs) == (130, 1)
    assert not orchestrator.load(kept.path).succeeded
    whole = orchestrator.run(resume=kept)
    assert (whole.path, whole.succeeded, whole.summary.cells[0].runs) == (kept.path, True, 2)


def test_ctrl_c_in_a_script_raises_with_the_result_and_prints_nothing(scripted):
    process = subprocess.Popen(
        [sys.executable, "-c", SCRIPT],
        cwd=scripted.cwd,
        env=scripted.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background job, which the tests may be, would pass on that SIGINT is ignored.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    while not list(scripted.cwd.glob("results/*/runs/*-r001.json")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert (*process.communicate(timeout=120), process.returncode) == (b"", b"", 0)
    exit_code, runs = map(int, (scripted.cwd / "kept").read_text().split())
    assert (exit_code, 1 <= runs < 99) == (130, True)


def test_a_dry_run_gives_the_commands_plan_and_stores_nothing(here):
    (suite := here.cwd / "suite.yaml").write_text("frameworks: scripted:fast\nbatch: 64\n")
    planned = orchestrator.dry_run(suite=suite, batch=[1, 8], runs=2, runtime="local")
    command = here("run", "--dry-run", "--suite", suite, "--batch", "1,8").ok()
    assert [case_plan.case.batch for case_plan in planned.plan.heats] == [1, 8]
    assert str(planned) + "\n" == command.err + command.out
    assert not command.results.exists()


def test_progress_goes_to_stderr_when_asked_for(here, capfd):
    orchestrator.dry_run(frameworks="scripted:fast", progress=True, **BRIEFLY)
    out, err = capfd.readouterr()
    assert (out, "of disk needed" in err) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"framework": "tf"}, orchestrator.UsageError, "Did you mean 'frameworks'"),
        ({"frameworks": "pytroch"}, orchestrator.UsageError, "Did you mean 'pytorch'"),
        ({"weights": False}, orchestrator.UsageError, "weights cannot be False"),
        ({"suite": "a\0"}, orchestrator.UsageError, "null character"),
        ({"progress": "yes"}, orchestrator.UsageError, "progress must be True, or a function"),
        ({"resume": "latest", "from_": "latest"}, orchestrator.UsageError, "Keep one"),
        (
            {"quick": True, "fail_slower": 0.05, "strict": True},
            orchestrator.UnansweredError,
            "can never trip",
        ),
    ],
)
def test_what_is_known_beforehand_is_a_typed_error(here, arguments, error, message):
    with pytest.raises(error, match=message):
        orchestrator.run(**arguments)
    assert not (here.cwd / "results").exists()


def test_python_values_become_what_a_person_would_type():
    slurm = {"contiguous": False, "exclusive": True, "nodelist": ["a", "b"]}
    flags = as_flags({"slurm_option": slurm, "results_dir": b"res"}, orchestrator.run)
    assert flags == {"slurm_option": ["exclusive", "nodelist=a,b"], "results_dir": "res"}


def test_load_takes_a_result_and_gives_typed_errors(here):
    stored = results.store(here.cwd / "results", results.measured())
    assert orchestrator.load(orchestrator.load("latest", None)).path == stored
    for name in (None, 3, "a\0", "x" * 300):
        with pytest.raises(orchestrator.FairlapError):
            orchestrator.load(name)


def test_threads_that_draw_charts_leave_the_callers_settings_as_they_were(here):
    old, new = (results.store(here.cwd / "results", results.measured()) for _ in range(2))
    before = dict(matplotlib.rcParams)
    with ThreadPoolExecutor() as pool:
        pages = list(
            pool.map(lambda out: orchestrator.compare(old, new, out=out, charts=True), "abc")
        )
    assert all(list(page.path.glob("charts/*.svg")) for page in pages)
    assert dict(matplotlib.rcParams) == before


def test_an_error_of_the_system_becomes_a_fairlap_error(here):
    (here.cwd / "file").touch()
    os.environ["FAIRLAP_CACHE_DIR"] = str(here.cwd / "file")
    with pytest.raises(orchestrator.FairlapError, match="FAIRLAP_CACHE_DIR") as raised:
        orchestrator.run(frameworks="scripted:fast", **BRIEFLY)
    assert (raised.value.exit_code, type(raised.value.__cause__)) == (1, NotADirectoryError)


def test_a_comparison_is_the_commands_whether_of_results_paths_or_ids(here):
    old, new = (results.store(here.cwd / "results", results.measured()) for _ in range(2))
    comparison = orchestrator.compare(orchestrator.load(old), new, margin=0.03)
    assert (
        comparison.model_dump()
        == orchestrator.compare(old.name, "latest", margin="3%").model_dump()
    )
    command = partial(here, "compare", old, new, "--margin", "3%")
    assert json.loads(comparison.model_dump_json()) == json.loads(command("--json").ok().out)
    validate(json.loads(comparison.model_dump_json()), "comparison")
    assert f"{comparison}\n" == command().out
    assert "<table" in comparison._repr_html_()
    assert (comparison.path / "report.html").exists()


def test_a_comparisons_exit_code_follows_its_gate(here):
    store = partial(results.store, here.cwd / "results")
    old, slower = store(results.measured()), store(results.measured(factor=0.7))
    assert orchestrator.compare(old, slower).succeeded
    assert orchestrator.compare(old, slower, fail_slower=0.05).exit_code == 1
    assert orchestrator.compare(slower, old, fail_slower=0.05, strict=True).exit_code == 0
    undecided = partial(orchestrator.compare, old, old, fail_slower=0.01, drift=0.2)
    assert [undecided(strict=strict).exit_code for strict in (False, True)] == [0, 3]


def test_the_manuals_examples_run(here, monkeypatch, capfd):
    monkeypatch.setattr(orchestrator, "run", partial(orchestrator.run, **BRIEFLY))
    code = "".join(manual.blocks("py"))
    code = code.replace('"pytorch"', '"scripted:fast"')
    code = re.sub('"(openvino|tensorflow)"', '"scripted:slow"', code)
    names = {}
    exec(code, names)
    assert "100%" in capfd.readouterr().out
    shutil.copytree(names["result"].path, here.cwd / "baseline")
    names["test_it_has_not_become_slower"]()


def test_importing_the_package_needs_no_library():
    code = "import orchestrator; orchestrator.UsageError, orchestrator.load, dir(orchestrator)"
    # With -S, Python finds no installed package.
    subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, check=True)


def test_the_command_does_not_wait_for_pandas(scripted):
    flags = ("--frameworks", "scripted:fast", "--device", "cpu", "--batch", "2", "--quick")
    done = scripted("run", *flags, "--runs", "1", env={"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert ("numpy" in imported, "pandas" in imported) == (True, False)
