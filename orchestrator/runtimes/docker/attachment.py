"""A container's stdin, stdout and stderr, over a plain or a TLS socket.

The SDK's reader waits on the descriptor, and so hangs on bytes that TLS has already decrypted.
"""

import selectors
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any

_HEADER = struct.Struct(">BxxxL")
_SEND_S = 30
# A link that has gone silent is given up after half a minute.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 30_000}


class Attachment:
    def __init__(self, stream: Any) -> None:
        """`stream` is what the SDK's attach_socket returns."""
        self._stream = stream
        self._socket: socket.socket = getattr(stream, "_sock", stream)
        # One TLS connection must not be read and written at once.
        self._socket_lock = Lock()
        self._closed = False
        if self._socket.family != socket.AF_UNIX:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                if hasattr(socket, name):
                    self._socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _chunks(self) -> Iterator[bytes]:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while not self._closed:
                try:
                    with self._socket_lock:
                        self._socket.settimeout(0)
                        chunk = self._socket.recv(1 << 16)
                except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                    selector.select(1)
                    continue
                if not chunk:
                    return
                yield chunk

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Yields each frame's stream number and data, until the connection closes or fails."""
        pending = bytearray()
        with suppress(OSError, ValueError):
            for chunk in self._chunks():
                pending += chunk
                while len(pending) >= _HEADER.size:
                    number, size = _HEADER.unpack_from(pending)
                    if len(pending) < (end := _HEADER.size + size):
                        break
                    yield number, bytes(pending[_HEADER.size : end])
                    del pending[:end]

    def send(self, data: bytes) -> None:
        with self._socket_lock:
            self._socket.settimeout(_SEND_S)
            self._socket.sendall(data)

    def close_stdin(self) -> None:
        # This shuts down the plain socket. A TLS shutdown would stop decrypting the remaining
        # output.
        socket.socket.shutdown(self._socket, socket.SHUT_WR)

    def close(self) -> None:
        with self._socket_lock:
            self._closed = True
            # The SDK keeps the HTTP response on the socket; closing it closes both.
            self._stream._response.close()
