"""The default measurement and its gate, through the whole command with scripted workers."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.helpers import CPU, hang_at_finish, named

pytestmark = pytest.mark.frameworks


@pytest.fixture
def unfixed(scripted):
    """Without the --runs that the other scripted tests give."""
    return replace(scripted, flags=("--runtime", "local", "--batch", "2", "--device", "cpu"))


def test_a_default_run_shows_a_provisional_table_and_ends_with_the_answer(unfixed):
    done = unfixed("run", *named("slow", "fast")).ok()
    assert [cell["runs"] for cell in done.cells] == [5, 5]
    provisional = done.err.partition("Provisional ranking, after one round")[2].split()
    assert provisional.index("scripted:fast") < provisional.index("scripted:slow")
    assert done.out.split("\n\n")[-1].startswith("scripted:fast is the fastest, at 40 images/s")
    runs = [json.loads(path.read_text()) for path in sorted(done.folder.glob("runs/001-*"))]
    assert [run["started_alone"] for run in runs] == [False, True, False, False, False]
    assert all(run["setup_s"] > 0 for run in runs)
    assert done.cells[0]["setup_s"] == runs[1]["setup_s"]


def test_ctrl_c_keeps_the_provisional_table(unfixed):
    hang_at_finish(3)
    process = unfixed.start("run", *named("held", "held"))
    unfixed.wait_for_log(process, "*-r002.log", "hanging")
    process.send_signal(signal.SIGINT)
    done = unfixed.end(process)
    assert (done.code, [cell["runs"] for cell in done.cells]) == (130, [1, 1])
    assert done.out.split("\n\n")[-1].startswith("Provisional ranking, from one round")


def test_tuning_skips_and_drops_the_hopeless_and_relaunches_the_close(scripted):
    flags = ("--frameworks", "scripted", *CPU, "--runs", "1", "--precision", "fp32-strict")
    done = scripted("run", *flags, "--monitor", "off").ok()
    tuning = next(iter(done.manifest["setups"].values()))["race"]
    seen = {tried["path"]: (tried["launches"], tried["turns"]) for tried in tuning["entrants"]}
    assert seen == {
        "second": (2, 14),
        "hopeless": (1, 4),
        "hopeless-too": (None, None),
        "first": (2, 14),
    }
    assert (tuning["winner"], tuning["entrants"][2]["skipped"]) == ("first", True)
    assert not any("did not try" in warning for warning in done.cells[0]["warnings"])

    in_sequence = ("--schedule", "sequential", "--tuning", "full")
    done = scripted("run", *flags, "--monitor", "off", *in_sequence).ok()
    tuning = next(iter(done.manifest["setups"].values()))["race"]
    assert (tuning["winner"], tuning["cached"]) == ("first", False)
    assert [tried["turns"] for tried in tuning["entrants"]] == [16, 2, 2, 16]


def test_a_choice_made_under_load_is_not_kept(scripted):
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(max(1, os.cpu_count() // 2))]
    try:
        done = scripted("run", "--frameworks", "scripted", *CPU, "--runs", "1").ok()
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    assert any("chosen under load" in warning for warning in done.cells[0]["warnings"])
    assert not list((scripted.cwd / scripted.env["FAIRLAP_CACHE_DIR"]).glob("*/races/scripted-*"))


def test_a_gate_that_can_never_trip_says_so_at_once_and_strict_fails_it(scripted):
    flags = (*named("fast", "slow"), *CPU, "--fail-slower", "5%", "--quick")
    lenient = scripted("run", *flags).ok()
    assert lenient.err.startswith("Warning: --fail-slower can never trip")
    strict = scripted("run", *flags, "--strict")
    assert (strict.code, strict.out) == (3, "")
    assert "Leave --quick out" in strict.err

    compared = ("compare", "latest", "latest", "--fail-slower", "5%")
    assert (scripted(*compared).code, scripted(*compared, "--strict").code) == (0, 3)


def test_strict_fails_a_gate_that_ends_undecided(scripted):
    flags = (*CPU, "--fail-slower", "5%", "--strict")
    done = scripted("run", *named("fast", "fast"), *flags).ok()
    for number, path in enumerate(sorted(done.folder.glob("runs/002-*"))):
        turns = [{"depth": 1, "seconds": [0.04 + 0.03 * number]}]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"turns": turns}))
    assert scripted("run", "--resume", "latest").code == 0
    again = scripted("run", "--resume", "latest", "--strict")
    assert (again.code, "the gate is undecided" in again.err) == (3, True)


def test_a_named_contender_that_cannot_run_is_told_of_before_any_long_step(scripted, tmp_path):
    """The user's own PyTorch lacks the exporter, so ONNX Runtime could never have its model."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    (packages,) = tmp_path.glob("own/lib/*/site-packages")
    for name in ("torch", "numpy"):
        (packages / f"{name}-2.14.1.dist-info").mkdir()
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.14.1\n"
        (packages / f"{name}-2.14.1.dist-info/METADATA").write_text(metadata)
    flags = ("--frameworks", "pytorch,onnxruntime", "--python", f"torch={tmp_path}/own/bin/python")
    done = scripted("run", *flags, *CPU, "--strict", env={"FAIRLAP_CACHE_DIR": str(tmp_path)})
    assert done.code == 3
    assert "onnxruntime is unsupported: exporting the model to ONNX needs onnxscript" in done.err
    assert not done.results.exists() or not any(done.results.iterdir())
