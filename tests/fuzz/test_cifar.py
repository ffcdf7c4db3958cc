"""Any file given as CIFAR is read rightly, or refused with a message."""

import gzip
import io
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.domain.errors import UsageError
from orchestrator.inputs import cifar
from tests.fuzz.mutations import damaged

RECORDS = b"".join(bytes([n]) + bytes([n + 50]) * 3072 for n in range(3))


def archive(kind=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=kind) as tar:
        member = tarfile.TarInfo("long" * 30 + "/test_batch.bin")
        member.size = len(RECORDS)
        tar.addfile(member, io.BytesIO(RECORDS))
    return file.getvalue()


def resealed(content):
    """With right checksums on its headers, so that the damage gets past them."""
    data = bytearray(content)
    for at in (at for at in (0, 1024) if len(data) >= at + 512):
        data[at + 148 : at + 156] = b" " * 8
        data[at + 148 : at + 155] = b"%06o\0" % sum(data[at : at + 512])
    return bytes(data)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifar")

    def reading(name, content):
        """Each image's first value, or None for a refusal."""
        (folder / name).write_bytes(content)
        try:
            found = cifar.on_disk(folder / name, name, 512)
        except UsageError:
            return None
        return found and [np.asarray(found.image(n, 32))[0, 0, 0] for n in range(len(found.labels))]

    return reading


def test_a_sound_archive_is_read(read):
    assert read("c.tar", resealed(archive())) == [50, 51, 52]


@given(damaged(gzip.compress(archive(), mtime=0)))
def test_a_damaged_download_never_gives_other_images(read, content):
    assert read("c.tar.gz", content) in (None, [50, 51, 52])


headers = st.sampled_from([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]).flatmap(
    lambda kind: damaged(archive(kind), within=1536).map(resealed)
)


@given(headers | headers.map(gzip.compress))
def test_any_header(read, content):
    assert len(read("c.tar", content) or []) <= 512


@given(damaged(RECORDS))
def test_any_records(read, content):
    images = read("test_batch.bin", content)
    assert images is None or images == list(content[1::3073])


def test_a_download_whose_checksum_is_wrong_is_refused(read):
    content = gzip.compress(archive())
    assert read("c.tar.gz", content[:-8] + bytes(4) + content[-4:]) is None
