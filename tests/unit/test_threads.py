"""Counting a worker's threads, with and without /proc."""

import os
import sys

import psutil

from workloads.harness.threads import thread_count

# As macOS prints it for a process with three threads.
LISTING = """\
USER   PID   TT   %CPU STAT PRI     STIME     UTIME COMMAND
me    4242 s000    0.0 S    31T   0:00.01   0:00.03 python -m workloads.tensorflow
      4242         0.0 S    31T   0:00.00   0:00.00
      4242         0.0 S    31T   0:00.00   0:00.00
"""


def test_the_count_is_the_systems():
    assert thread_count() == psutil.Process().num_threads()


def test_on_macos_the_count_comes_from_ps(tmp_path, monkeypatch):
    ps = tmp_path / "ps"
    ps.write_text(f"#!/bin/sh\n[ \"$*\" = '-M -p {os.getpid()}' ] && printf %s '{LISTING}'\n")
    ps.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert thread_count() == 3
