"""The user's paths under Compose, with folders laid out as each kind of engine mounts them."""

import os

import pytest

from orchestrator.cli.compose_paths import locate_users_files
from orchestrator.domain.errors import UsageError
from orchestrator.store import claims, hostpaths
from tests.helpers import tree

CHECKOUT_FILES = {"compose.yaml": "name: fairlap"}


@pytest.fixture
def mounts(tmp_path, monkeypatch):
    """The engine's root, and the checkout's own mount."""
    root = tree(tmp_path / "host", {"tmp/file": "", "home/file": ""})
    monkeypatch.setattr(os, "environ", {hostpaths.ROOT_VARIABLE: str(root)})
    return root, tree(tmp_path / "checkout", CHECKOUT_FILES)


def test_on_linux_every_path_is_under_the_root(mounts):
    root, checkout = mounts
    tree(root / "home/me/fairlap", CHECKOUT_FILES)
    locate_users_files("/home/me/fairlap", checkout)
    assert hostpaths.reach("results") == root / "home/me/fairlap/results"
    assert hostpaths.reach(hostpaths.absolute("/data")) == root / "data"


def test_on_macos_shared_folders_are_translated(mounts):
    root, checkout = mounts
    tree(root / "host_mnt/Users/me/fairlap", CHECKOUT_FILES)
    (checkout / "link").symlink_to("/Users/me/photos")
    locate_users_files("/Users/me/fairlap", checkout)
    assert hostpaths.reach("results") == checkout / "results"
    for typed in ("/Users/me/photos", "../photos", "link"):
        assert hostpaths.reach(hostpaths.absolute(typed)) == root / "host_mnt/Users/me/photos"
    assert hostpaths.shown(hostpaths.reach("link")) == "/Users/me/photos"
    with pytest.raises(UsageError, match="/opt/data is out of reach"):
        hostpaths.absolute("/opt/data")


@pytest.mark.parametrize("name", ["/home/me/fairlap", r"C:\Users\me\fairlap"])
def test_on_windows_only_the_checkout_is_reached(mounts, name):
    root, checkout = mounts
    locate_users_files(name, checkout)
    assert hostpaths.reach(hostpaths.absolute("results")) == checkout / "results"
    if name.startswith("/"):
        assert hostpaths.shown(checkout / "results") == f"{name}/results"
    with pytest.raises(UsageError, match="Use a path inside the checkout"):
        hostpaths.absolute("/tmp/results")
    # The virtual machine's files do not pass for the user's, but its locks are used.
    assert not hostpaths.reach("/home/file").exists()
    assert claims.folder() == root / "tmp"
