"""The length of a turn, for a worker that renews its input before each pass."""

import pytest

from orchestrator.measure.pace import Pace


def test_a_turn_keeps_its_length_when_loading_takes_as_long_as_a_pass():
    pace = Pace(turns=8, window_s=0.5, warmup_cap_s=10, queued=True, least_queue_s=0.02)
    turn = pace.turn(pass_s=1e-3, sync_s=1e-5, thawed=False, renewal_s=1e-3)
    assert turn["depth"] == 1
    assert turn["timings"] * 2e-3 == pytest.approx(pace.turn_s)
