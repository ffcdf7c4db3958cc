"""A full disk is named by its folder, whichever command meets it."""

import subprocess

import pytest

from orchestrator.domain.work import CellError
from orchestrator.measure.disk import blaming_a_full_disk
from orchestrator.store.files import write_atomically
from tests import results


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("this user may not mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def full_disk(disk):
    (disk / "ballast").write_bytes(bytes(64 * 1024))
    return disk


def test_a_full_results_disk_is_named_before_any_work(cold, full_disk):
    refused = cold("run", "--results-dir", full_disk / "results")
    (message,) = refused.err.splitlines()
    assert (refused.code, f"the disk is full at {full_disk}." in message) == (1, True)
    assert [path.name for path in full_disk.iterdir()] == ["ballast"]


def test_a_disk_that_fills_during_a_merge_is_named(cli, disk):
    parts = [results.store(cli.cwd / "results", results.measured()) for _ in range(2)]
    refused = cli("merge", *parts, "--results-dir", disk)
    (message,) = refused.err.splitlines()
    assert (refused.code, f"the disk is full at {disk}/" in message) == (1, True)
    assert list(disk.iterdir()) == []


def test_a_cells_reason_names_the_disk_that_was_written_to(full_disk, tmp_path):
    with pytest.raises(CellError) as raised, blaming_a_full_disk(tmp_path):
        write_atomically(full_disk / "locks/lock.txt", "numpy")
    assert f"the disk is full at {full_disk}/locks;" in raised.value.reason
