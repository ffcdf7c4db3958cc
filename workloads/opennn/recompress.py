"""Rewrites an archive's link-time code from zstd to zlib.

A distribution's GCC compresses that code with zstd, and conda-forge's reads only zlib. The code
itself stays the same, byte for byte.
"""

import struct
import subprocess
import zlib
from pathlib import Path

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# An ELF section header: its name, where its content lies, how long that is, and a linked section.
_SECTION = struct.Struct("<I20xQQI20x")
_PLACE_IN_SECTION = 24
# An ELF header has this where the index of the section of names does not fit into it.
_INDEX_IS_ELSEWHERE = 0xFFFF
# In the section that describes the link-time code, the two bytes that name its compression.
_COMPRESSION_IN_DESCRIPTION, _ZLIB = 6, 0


def _recompress_object(content: bytearray) -> None:
    # Only a compiler from conda-forge needs this package.
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    table, count, names_index = struct.unpack_from("<Q12xHH", content, 40)
    # The first section header holds the numbers that are too large for the file's header.
    _, _, large_count, large_index = _SECTION.unpack_from(content, table)
    if names_index == _INDEX_IS_ELSEWHERE:
        names_index = large_index
    _, names, _, _ = _SECTION.unpack_from(content, table + names_index * _SECTION.size)
    for header in range(table, table + (count or large_count) * _SECTION.size, _SECTION.size):
        name, start, size, _ = _SECTION.unpack_from(content, header)
        if content.startswith(b".gnu.lto_.lto.", names + name):
            struct.pack_into("<H", content, start + _COMPRESSION_IN_DESCRIPTION, _ZLIB)
        elif content.startswith(b".gnu.lto_", names + name) and content.startswith(
            _ZSTD_MAGIC, start
        ):
            code = zlib.compress(decompressor.decompress(content[start : start + size]), level=1)
            # The new content goes at the end, so that nothing else has to move.
            struct.pack_into("<QQ", content, header + _PLACE_IN_SECTION, len(content), len(code))
            content += code


def for_zlib(archive: Path, folder: Path, archiver: str) -> Path:
    """The archive itself if it needs no change, or else a copy in the new `folder`."""
    if _ZSTD_MAGIC not in archive.read_bytes():
        return archive
    folder.mkdir()
    subprocess.run([archiver, "x", archive.absolute()], cwd=folder, check=True)
    members = sorted(folder.iterdir())
    for member in members:
        content = bytearray(member.read_bytes())
        _recompress_object(content)
        member.write_bytes(content)
    subprocess.run([archiver, "rcs", folder / archive.name, *members], check=True)
    return folder / archive.name
