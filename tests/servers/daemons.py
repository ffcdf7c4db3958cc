import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def need(*programs, root=False):
    """Skips the test if one of the programs is missing. In CI it fails instead."""
    missing = [name for name in programs if not shutil.which(name)]
    if missing or (root and os.geteuid()):
        assert not os.environ.get("FAIRLAP_TEST_NEEDS_ALL"), missing
        as_root = ", run as root" if root else ""
        pytest.skip(f"this test needs {', '.join(programs)}{as_root}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def until(condition, seconds=120):
    ends = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < ends, f"the condition did not hold within {seconds} s"
        time.sleep(0.2)
    return result


@contextmanager
def own_folder():
    """Short enough for a socket's path, and not under /tmp, which a far engine must not see."""
    folder = Path(tempfile.mkdtemp(prefix="fairlap-", dir="/var/tmp"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


class Daemon:
    def __init__(self, command, log, is_ready, env=None):
        with log.open("a") as file:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, env=env
            )
        try:
            until(lambda: self.process.poll() is not None or is_ready())
            assert self.process.poll() is None, log.read_text()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
