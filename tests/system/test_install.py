"""The package outside its checkout, and the checks that run without its environment."""

import subprocess
import sys
from dataclasses import replace

import pytest
from uv import find_uv_bin

from tests.helpers import BRIEF, ROOT, SMALL, shallow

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


def install(environment, source, *flags):
    """Gives the new environment's site-packages."""
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, "--constraint", LOCK, *flags, source)
    (packages,) = environment.glob("lib/*/site-packages")
    return packages


def installed_files(packages):
    """Without the metadata that records where the package came from."""
    declared = [*packages.glob("fairlap-*/METADATA"), *packages.glob("fairlap-*/entry_points.txt")]
    files = [*packages.glob("orchestrator/**/*"), *declared]
    return {file.relative_to(packages): file.read_bytes() for file in files if file.is_file()}


def test_a_wheel_and_a_git_url_install_the_same_and_run_the_main_job(cli, tmp_path):
    from_wheel = install(tmp_path / "env", wheel(tmp_path))
    from_git = install(tmp_path / "from-git", git_url(tmp_path), "--no-deps")
    assert installed_files(from_git) == installed_files(from_wheel)
    for packages in (from_wheel, from_git):
        assert (packages / "orchestrator/data/docker/contender/Dockerfile").exists()
        assert (packages / "orchestrator/data/docker/pytorch/requirements-cuda.txt").exists()
        assert not (packages / "workloads").exists()
        assert not (packages / "docker/pytorch").exists()

    shallow(from_wheel / "orchestrator/data")
    installed = replace(cli, program=(tmp_path / "env/bin/orchestrate",))
    done = installed("run", "--frameworks", "all", *BRIEF, env={"CUDA_VISIBLE_DEVICES": ""}).ok()
    assert done.statuses == ["unavailable", "ok", "ok"]
    assert "Using the local runtime" in done.err
    assert done.summary["runtime"] == "local"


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
    chosen = (
        "-m",
        "not frameworks and not engine and not long",
        "-k",
        "not generated_files_are_current",
    )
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
