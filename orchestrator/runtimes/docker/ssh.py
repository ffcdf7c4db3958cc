"""A local socket that leads to an engine over OpenSSH, as Docker's own command reaches one.

The SDK's two ways fall short: paramiko ignores much of ssh's configuration, jump hosts included,
and its other way logs in anew for every request.
"""

import atexit
import shutil
import socketserver
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from threading import Thread

from docker.transport import UnixHTTPAdapter

from orchestrator.domain.messages import one_line

_OPTIONS = (
    # A run opens many connections, so nothing may ask for a password.
    "BatchMode=yes",
    "ConnectTimeout=10",
    # A link that has gone silent is given up after half a minute.
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "ClearAllForwardings=yes",
)


class SharedPool(UnixHTTPAdapter):
    """One connection pool for all URLs, since here each new connection costs a login."""

    def get_connection(self, url: object, proxies: object = None) -> "object":  # type: ignore[override]
        return super().get_connection("")


class Tunnel:
    def __init__(self, url: str) -> None:
        folder = tempfile.mkdtemp(prefix="fairlap-ssh-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        options = (word for option in _OPTIONS for word in ("-o", option))
        self._command = ["ssh", "-T", *options, "--", url, "docker system dial-stdio"]
        self.socket = Path(folder, "socket")
        # What ssh said when it last failed.
        self.complaint = ""
        server = socketserver.ThreadingUnixStreamServer(str(self.socket), self._dial)  # type: ignore[arg-type]
        server.daemon_threads = True
        Thread(target=server.serve_forever, daemon=True).start()

    def _dial(self, connection: int, *_: object) -> None:
        try:
            # ssh gets its own session, so that it survives Ctrl-C and the workers can still be
            # removed.
            done = subprocess.run(
                self._command,
                stdin=connection,
                stdout=connection,
                stderr=subprocess.PIPE,
                start_new_session=True,
                check=False,
            )
        except OSError as error:
            self.complaint = f"cannot run ssh: {error.strerror}"
            return
        if done.returncode:
            self.complaint = one_line(
                done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            )


@cache
def tunnel(url: str) -> Tunnel:
    return Tunnel(url)
