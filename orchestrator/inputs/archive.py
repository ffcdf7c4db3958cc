"""Reading a tar archive, plain or gzipped, that may be damaged or unpack to far too much."""

import gzip
import io
import itertools
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.domain import limits

# The most bytes to read from an archive, which is enough for its headers and the needed part of one
# member. Without a limit, tarfile would read a header of any size into memory.
_MOST_READ = 16_000_000


class ArchiveError(Exception):
    """The message says what is wrong with it."""


class _Bounded(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._left = _MOST_READ

    def read(self, size: int = -1) -> bytes:
        self._left -= size
        if size < 0 or self._left < 0:
            raise ArchiveError("its headers are too large")
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        if offset > limits.ARCHIVE_BYTES:
            raise ArchiveError(f"it unpacks to over {limits.ARCHIVE_BYTES // 10**9} GB")
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()


@contextmanager
def opened(path: Path) -> Iterator[tuple[tarfile.TarFile, dict[str, tarfile.TarInfo]]]:
    """Opens the archive, and yields it with its regular files by base name.

    Raises ArchiveError for a damaged archive, including while the caller reads those files.
    """
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            with tarfile.open(fileobj=_Bounded(stream), mode="r:") as archive:
                members = list(itertools.islice(archive, limits.ARCHIVE_MEMBERS + 1))
                if len(members) > limits.ARCHIVE_MEMBERS:
                    raise ArchiveError(f"it holds over {limits.ARCHIVE_MEMBERS:,} files")
                # Read past the archive's padding, so that gzip verifies its checksum.
                stream.read(_MOST_READ)
                yield archive, {m.name.rpartition("/")[2]: m for m in members if m.isfile()}
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile):
            raise ArchiveError("it is cut short or damaged") from None
