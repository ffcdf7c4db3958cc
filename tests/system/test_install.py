"""The package outside its checkout, and the checks that run without its environment."""

import subprocess
import sys
from dataclasses import replace

import pytest
from uv import find_uv_bin

from tests.helpers import ROOT, SMALL

pytestmark = pytest.mark.frameworks
LOCK = ROOT / "docker/orchestrator/requirements.txt"
# Those that reach a library which no unit test does.
SYSTEM_TESTS = ("usage", "stored", "hub", "own_models", "page")
TEST_TOOLS = (
    "pytest",
    "hypothesis",
    "jsonschema",
    "ml-dtypes",
    "nlohmann-json",
    "playwright",
    "scikit-image",
)


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def wheel(folder):
    uv("build", "--out-dir", folder / "dist", ROOT)
    return next(folder.glob("dist/*.whl"))


def git_url(folder):
    """Of the files as they are now, committed or not."""
    git = ["git", "--git-dir", folder / "repo.git", "-c", "user.name=t", "-c", "user.email=t@t"]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    for step in (["add", "--all"], ["commit", "--quiet", "--message", "Now"]):
        subprocess.run([*git, "--work-tree", ROOT, *step], cwd=ROOT, check=True)
    return f"git+file://{folder}/repo.git"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installation_runs_the_main_job_from_an_empty_folder(cli, tmp_path, source):
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", "--constraint", LOCK, source(tmp_path))
    installed = replace(cli, program=(tmp_path / "env/bin/orchestrate",))
    no_engine = {"DOCKER_HOST": f"unix://{tmp_path}/none", "CUDA_VISIBLE_DEVICES": ""}
    done = installed("run", "--frameworks", "all", "--quick", *SMALL, env=no_engine).ok()
    assert done.statuses == ["unavailable", "ok", "ok"]
    assert "Using the local runtime" in done.err
    assert done.summary["runtime"] == "local"
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert (packages / "orchestrator/data/docker/pytorch/Dockerfile").exists()
    assert not (packages / "workloads").exists()
    assert not (packages / "docker/pytorch").exists()


@pytest.mark.long
def test_the_lowest_allowed_versions_pass_the_quick_tests_and_run_the_main_job(cli, tmp_path):
    python, oldest = tmp_path / "env/bin/python", tmp_path / "oldest.txt"
    uv("venv", "--python", sys.executable, tmp_path / "env")
    lowest = ("--resolution", "lowest-direct", "--only-binary", ":all:", "--python", python)
    uv("pip", "compile", *lowest, ROOT / "pyproject.toml", "--output-file", oldest)
    uv("pip", "install", "--python", python, "--requirement", oldest, ROOT, *TEST_TOOLS)

    tests = [python, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", "tests/unit"]
    tests += [f"tests/system/test_{name}.py" for name in SYSTEM_TESTS]
    # The schemas are worded by the locked pydantic.
    chosen = ("-m", "not frameworks and not engine and not long", "-k", "not schemas_are_current")
    subprocess.run([*tests, *chosen], cwd=ROOT, check=True)

    # What every job of Slurm's does first.
    in_job = cli.env | {"SLURM_JOB_ID": "1", "SUBMITIT_EXECUTOR": "slurm"}
    subprocess.run(
        [python, "-c", "import submitit; submitit.JobEnvironment()"], env=in_job, check=True
    )

    installed = replace(cli, program=(tmp_path / "env/bin/orchestrate",))
    flags = ("--frameworks", "pytorch:eager,tf:eager", "--runtime", "local", "--device", "cpu")
    assert installed("run", *flags, "--quick", "--charts", "on", *SMALL).ok().statuses == [
        "ok",
        "ok",
    ]
