"""Past a limit, the refusal comes under a cap on memory and processor time."""

import gzip
import struct
import tarfile
import zlib
from dataclasses import replace

import pytest

from orchestrator.domain import limits

MANY = ",".join(str(n) for n in range(1, 5001))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(side):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(999)))


def tar_header(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("test_batch.bin")
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99))
CASES = {
    "size": ("s.yaml", b"#" * (limits.SUITE_BYTES + 1), "over 100 kB"),
    "line ends": ("s.yaml", b"\r" * limits.SUITE_BYTES, "is no suite"),
    "nesting": ("s.yaml", b"batch: " + b"[" * 90_000, "line 1: nested too deeply"),
    "aliases": ("s.yaml", LAUGHS.encode(), "line 52: over 100 aliases"),
    "cells": ("s.yaml", f"batch: {MANY}\nimage-size: {MANY}".encode(), "75,000,000 cells"),
    "runs": ("s.yaml", f"batch: {MANY}\nruns: 9999\nengines: tf".encode(), "at most 1,000,000"),
    "contenders": ("s.yaml", b"frameworks: " + b"all," * 34, "102 contenders"),
    "pixels": ("d/a.png", png(10_001), "over 100 million pixels"),
    "many pixels": ("d/a.png", png(100_000), "over 100 million pixels"),
    "unpacked": ("c.tgz", gzip.compress(tar_header(2**40)), "unpacks to over 1 GB"),
    "header": ("c.tgz", gzip.compress(tar_header(2**33, tarfile.XHDTYPE)), "headers are too large"),
    "members": ("c.tgz", gzip.compress(tar_header(0) * 2000), "over 1,000 files"),
}


@pytest.mark.parametrize(("name", "content", "message"), CASES.values(), ids=list(CASES))
def test_too_much_is_refused(cli, name, content, message):
    (cli.cwd / name).parent.mkdir(exist_ok=True)
    (cli.cwd / name).write_bytes(content)
    capped = replace(cli, program=("prlimit", "--data=400000000", "--cpu=20", *cli.program))
    flag = "--suite" if name.endswith(".yaml") else "--dataset"
    flags = ("--runtime", "local", "--dry-run", flag, name.partition("/")[0])
    done = capped("run", *flags, env={"OPENBLAS_NUM_THREADS": "1"})
    assert (done.code, message in done.err) == (2, True), done.err
