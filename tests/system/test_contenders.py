"""--contender-dir and check-adapter, on the JAX example."""

import shutil

import pytest

from tests.helpers import BRIEF, ROOT, replace_in

pytestmark = pytest.mark.frameworks
CHECK = ("--runtime", "local", "--device", "cpu", "--batch", "2")


@pytest.fixture
def folder(cli):
    copy = shutil.copytree(ROOT / "examples/jax", cli.cwd / "mine")
    manifest = (copy / "manifest.yaml").read_text()
    (copy / "manifest.yaml").write_text(manifest.partition("  constants:")[0])
    return copy


def test_a_folder_becomes_a_contender_whose_result_outlives_it(local, folder):
    flags = ("--contender-dir", "mine", "--frameworks", "jax,pytorch:eager")
    done = local("run", *flags, *BRIEF).ok()
    cell = done.cells[0]
    assert (cell["status"], cell["version"], cell["path_used"]) == ("ok", "0.10.2", "stock")
    assert cell["output_error"] < 1e-4
    assert "--hash=sha256:" in (done.folder / "locks/jax-0.10.2-cpu.txt").read_text()
    assert "jax:stock" in local("list", "--contender-dir", "mine").ok().out
    shutil.rmtree(folder)
    assert local("report", "latest").ok().out == done.out


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("self.latest.block_until_ready()", "pass", "the work is done in `outputs`"),
        ("def outputs(", "def output(", "the Adapter of adapter.py lacks outputs"),
        ("self.run(self.images)", "self.run(self.image)", "adapter.py, line 38: AttributeError"),
        ("(0, 2, 3, 1)", "(0, 3, 2, 1)", "wrong_output"),
    ],
)
def test_the_check_names_what_an_adapter_does_wrong(small, folder, old, new, finding):
    replace_in(folder / "adapter.py", old, new)
    # With fewer images, a pass of the shallow model is over before anyone could wait for it.
    done = small("check-adapter", "mine", *CHECK[:-1], "16")
    assert done.code == 1
    assert any(line.startswith("problem") and finding in line for line in done.out.splitlines())


def test_a_shipped_adapter_passes_the_check(small):
    done = small("check-adapter", "openvino:streams", *CHECK).ok()
    assert [line.split()[0] for line in done.out.splitlines()] == ["ok"] * 4
