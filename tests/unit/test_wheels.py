"""Locks without a wheel for this host, installed by the real uv from an index in a folder."""

import sys
import sysconfig
import zipfile

import pytest

from orchestrator.domain.catalog import Flavour
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import Status
from orchestrator.runtimes import uv_tool
from orchestrator.runtimes.local.runtime import LocalRuntime
from orchestrator.runtimes.network import Network
from orchestrator.runtimes.recipes import Recipe
from orchestrator.runtimes.runtime import BuildError, Workspace
from orchestrator.runtimes.wheels import MissingWheel, missing_wheel
from orchestrator.store.cache import Cache
from orchestrator.store.files import file_digest

MINOR = sys.version_info.minor
PLATFORM = sysconfig.get_platform().replace("-", "_").replace(".", "_")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package whose only wheel has the given tag."""
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    # No other Python can be found or fetched.
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(tmp_path / "none"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(uv_tool, "OLDEST_PYTHON", f"3.{MINOR - 2}")

    def provide(tag):
        wheel = tmp_path / f"index/tiny/tiny-1.0-{tag}.whl"
        wheel.parent.mkdir(parents=True)
        with zipfile.ZipFile(wheel, "w") as archive:
            metadata = "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"
            archive.writestr("tiny-1.0.dist-info/METADATA", metadata)
            archive.writestr("tiny-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
            archive.writestr("tiny-1.0.dist-info/RECORD", "")
        (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
        lock = f"tiny==1.0 --hash=sha256:{file_digest(wheel)}\n"
        spec = Flavour(requirements=["tiny"], download_gb=0, disk_gb=0)
        cache, network = Cache(), Network(None, None, (tmp_path / "index").as_uri(), {})
        with cache.scratch() as scratch:
            runtime = LocalRuntime(Workspace(cache, scratch, network, Progress()))
            return runtime.provide(Recipe("tiny", "tiny-1.0-cpu", spec, lock, ""))

    return provide


def test_the_hosts_python_is_used_where_the_lock_has_wheels_for_it(install):
    environment = install(f"cp3{MINOR}-cp3{MINOR}-{PLATFORM}")
    assert environment.python.startswith(f"3.{MINOR}.")
    assert environment.packages == {"tiny": "1.0"}


def test_the_python_that_a_lock_needs_is_named(install):
    with pytest.raises(BuildError, match=rf"needs Python 3\.{MINOR - 2}, because tiny 1.0 has no"):
        install(f"cp3{MINOR - 2}-cp3{MINOR - 2}-{PLATFORM}")


def test_a_platform_without_a_wheel_is_unavailable(install):
    with pytest.raises(BuildError, match=r"^tiny 1.0 has no wheel for this platform") as caught:
        install("py3-none-win_amd64")
    assert caught.value.status == Status.UNAVAILABLE


def test_uvs_report_is_read_through_markers_and_wrapped_lines():
    report = """cause: Because tensorflow-cpu{platform_machine == 'x86_64'}==2.22.0 has no wheels
        with a matching platform tag (e.g., `macosx_13_0_x86_64`) and you require"""
    assert missing_wheel(report) == MissingWheel("tensorflow-cpu 2.22.0", "macosx_13_0_x86_64")
    assert missing_wheel("error: Failed to fetch: the connection was refused") is None
