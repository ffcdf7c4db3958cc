"""The guard on the host's memory, with a real process and a host that only seems to fill."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.domain.work import CellError
from orchestrator.runtimes import memory
from orchestrator.runtimes.local.process import LocalProcess
from tests.helpers import is_alive


@pytest.mark.parametrize(
    ("at_first", "later", "without_it", "status"),
    [
        (50, 1, 49, "out_of_memory"),
        (50, 1, 3, "failed"),
        (50, 5, 50, "timed_out"),
        (2, 1.5, 2, "timed_out"),
    ],
)
def test_a_worker_is_ended_before_the_host_runs_out(
    tmp_path, monkeypatch, at_first, later, without_it, status
):
    seen = SimpleNamespace(total=100e9, available=at_first * 1e9)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: seen)
    with LocalProcess([sys.executable, "-c", "input()"], {}, tmp_path, tmp_path / "log") as worker:
        assert Path(f"/proc/{worker._child.pid}/oom_score_adj").read_text() == "1000\n"
        monkeypatch.setattr(
            memory.psutil,
            "virtual_memory",
            lambda: SimpleNamespace(
                available=1e9 * (later if is_alive(worker._child.pid) else without_it)
            ),
        )
        with pytest.raises(CellError) as caught:
            worker.expect("ready", 0.5)
    assert (caught.value.status, caught.value.outside) == (status, status == "failed")
