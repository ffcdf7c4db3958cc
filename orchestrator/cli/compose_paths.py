"""Where the user's files are, as seen from Compose's container.

On Linux the engine's root, which is mounted, is the user's too. Docker Desktop runs the engine in a
virtual machine: on macOS that has the shared folders under /host_mnt, and on Windows only the
checkout's own mount leads to the user's files.

This uses the standard library alone, since start.sh runs it before any package is installed.
"""

import filecmp
import json
import os
import sys
from pathlib import Path

from orchestrator.store import hostpaths

CHECKOUT = Path("/checkout")
_DESKTOP_SHARES = "/host_mnt"
# A name for the virtual machine's /tmp, where the locks on its devices are kept.
_LOCK_FOLDER = "/engine-tmp"


def _is_checkout(name: str, checkout: Path) -> bool:
    """Compares a file, since a virtual machine's shares can give one folder two device numbers."""
    try:
        return filecmp.cmp(hostpaths.reach(f"{name}/compose.yaml"), checkout / "compose.yaml")
    except OSError:
        return False


def locate_users_files(name: str, checkout: Path = CHECKOUT) -> None:
    """Sets the variables of `hostpaths`. `name` is the checkout's path as the user knows it."""
    if not name.startswith("/"):
        # A path of Windows, with its drive letter, cannot stand for the checkout here.
        name = str(checkout)
    os.environ[hostpaths.CWD_VARIABLE] = name
    if _is_checkout(name, checkout):
        return
    root = Path(os.environ[hostpaths.ROOT_VARIABLE])
    shared = {}
    if _is_checkout(_DESKTOP_SHARES + name, checkout):
        shared = {
            f"/{folder.name}": folder for folder in hostpaths.reach(_DESKTOP_SHARES).iterdir()
        }
    shared |= {name: checkout, "/sys": root / "sys", _LOCK_FOLDER: root / "tmp"}
    os.environ[hostpaths.SHARED_VARIABLE] = json.dumps(shared, default=str)
    os.environ.setdefault("FAIRLAP_LOCK_DIR", _LOCK_FOLDER)


def _before_the_engine_is_known(given: str) -> Path:
    """Where a file is, with the folder that Compose was started in as a guess at the checkout."""
    start_folder = os.environ.get("FAIRLAP_START_FOLDER") or str(CHECKOUT)
    os.environ[hostpaths.CWD_VARIABLE] = start_folder
    if not hostpaths.reach(given).is_file():
        locate_users_files(start_folder)
    return hostpaths.reach(given)


if __name__ == "__main__":
    print(_before_the_engine_is_known(sys.argv[1]))
