"""`docker compose up`, in a checkout that root does not own."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers import ROOT, copy_shipped, shallow

pytestmark = pytest.mark.engine
OWNER = os.getuid() or 4321


def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            answer = subprocess.run([*command, "version"], capture_output=True, check=False)
            if answer.returncode == 0:
                return command
    assert not os.environ.get("FAIRLAP_TEST_NEEDS_ALL")
    return pytest.skip("no Docker Compose")


@pytest.fixture
def home():
    """Not tmp_path, whose parents only their owner may enter."""
    with tempfile.TemporaryDirectory() as folder:
        checkout = shallow(copy_shipped(Path(folder, "checkout")))
        shutil.copytree(ROOT / "orchestrator", checkout / "orchestrator")
        shutil.copy(ROOT / "compose.yaml", checkout)
        # As Git for Windows would leave them, were it not for .gitattributes.
        for script in checkout.glob("docker/*/*.sh"):
            script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
        Path(folder, "my photos").mkdir()
        Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50).save(Path(folder, "my photos/m.png"))
        for path in (Path(folder), *Path(folder).rglob("*")):
            os.chown(path, OWNER, -1)
        yield Path(folder)


@pytest.fixture
def compose(cli, home, containers):
    command = [*compose_command(), "--project-name", "fairlap-test", "--ansi", "never"]

    def call(*arguments, flags=""):
        return subprocess.run(
            [*command, *arguments],
            cwd=home / "checkout",
            env=cli.env | {"FAIRLAP_ARGS": flags, "FAIRLAP_LOCK_DIR": str(home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )

    yield call
    call("down", "--volumes")


def test_compose_measures_with_host_paths_and_keeps_its_caches(compose, home):
    up = ("up", "--exit-code-from", "orchestrator")
    flags = f"--quick --run-seconds 0.1 --threads 1 --device cpu --dataset '{home}/my photos'"
    done = compose(*up, flags=flags)
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = (home / "checkout/results").iterdir()
    cells = json.loads((result / "summary.json").read_text())["cells"]
    assert [cell["status"] for cell in cells] == ["unavailable", "ok", "ok"]
    assert {cell["runtime"] for cell in cells[1:]} == {"docker"}
    assert {path.stat().st_uid for path in (result, *result.rglob("*"))} == {OWNER}
    assert f"Saved in {result}" in done.stdout + done.stderr

    compose("down")
    again = compose("run", "--rm", "orchestrator", "--from", "latest", "--results-dir", "results")
    assert again.returncode == 0, again.stdout + again.stderr
    for work in ("Installing", "Making the fixture", "Tuning"):
        assert work in done.stdout + done.stderr
        assert work not in again.stdout + again.stderr

    assert compose(*up, flags="--batch 0").returncode == 2
