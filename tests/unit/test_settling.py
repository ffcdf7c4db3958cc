"""The default measurement: rounds are added until there is an answer, within a time limit."""

import itertools
import json

import pytest

from checks import simulation
from orchestrator.analysis import stopping
from orchestrator.analysis.statistics import after_settling, paired_ratio
from orchestrator.analysis.summarize import summarize
from orchestrator.app.configure import request
from orchestrator.domain.options import Options
from orchestrator.domain.skipped_files import SkippedFile
from orchestrator.measure.pace import Pace
from orchestrator.report import answer
from tests.helpers import ROOT
from tests.unit.samples import manifest, result
from tests.unit.test_rounds import go_on


def measured(second_over_first, **flags):
    """`second_over_first` gives the two contenders' ratio of pass times, round by round."""
    stored, runs = manifest(**{"settle": "on"} | flags), []
    (heat,), ratios = stored.plan.heats, itertools.cycle(second_over_first)
    noises = []
    for number in range(1, 200):
        # go_on makes the second cell twice as slow as the first.
        slowdown = next(ratios) / 2
        noises += [slowdown if cell == heat.cells[1].id else 1 for cell in heat.order(number)]
    go_on(stored, runs, noise=noises.__getitem__)
    return summarize(stored, runs)


def test_a_clear_lead_and_a_clear_tie_take_five_rounds():
    lead, tie = measured([2, 2.02, 1.98]), measured([1.001, 0.997, 1.003])
    assert (lead.ratios[0].rounds, lead.ratios[0].verdict, lead.notes) == (5, "faster", [])
    assert (tie.ratios[0].rounds, tie.notes) == (5, [])


def test_a_close_result_goes_on_until_it_is_a_tie_or_has_a_winner():
    tie, lead = measured([1.04, 0.97, 1.02, 0.98]), measured([1.12, 1.02, 1.1, 1.04])
    assert 5 < tie.ratios[0].rounds < 18
    assert "are within 5% of each other" in answer.of_result(tie)
    assert 5 < lead.ratios[0].rounds < 18
    assert answer.of_result(lead).startswith("pytorch is the fastest")


def test_the_time_limit_ends_it_and_says_how_to_go_on():
    summary = measured([1.3, 0.8])
    assert summary.ratios[0].rounds == 18
    said = "after 18 rounds, before a winner or a tie had held at 99% confidence for 3 rounds."
    assert f"{said} --resume" in summary.notes[0]
    assert measured([1.3, 0.8], max_time="5m").ratios[0].rounds == 30
    assert measured([1.3, 0.8], settle="off").ratios[0].rounds == 5


def test_a_gate_must_be_decided_too():
    near_the_limit = [1.06, 1.045, 1.055, 1.05]
    assert measured(near_the_limit).ratios[0].rounds < 8
    assert measured(near_the_limit, fail_slower="5%").ratios[0].rounds == 18


def test_a_gate_over_many_cases_needs_more_rounds_of_each():
    options = manifest(settle="on", fail_slower="5%").options
    speeds = [dict.fromkeys(range(8), 1.0), dict(enumerate([0.985, 1.015] * 4))]
    assert stopping.has_answer(speeds, options)
    assert not stopping.has_answer(speeds, options, all_checks=200)
    assert stopping.gate_checks(manifest(frameworks="all", batch="1,2,4")) == 6


def test_intervals_widen_only_for_added_rounds():
    five, ten = (paired_ratio([1, 1.1, 0.9, 1, 1.05] * n, [1] * 5 * n) for n in (1, 2))
    assert after_settling(five, 5).interval() == five.interval()
    assert after_settling(ten, 5).interval() == pytest.approx(ten.interval(1 - 0.05 / 2**0.5))


@pytest.mark.parametrize(
    ("flags", "suite", "settles", "stretches"),
    [
        ({}, None, True, True),
        ({}, "main", True, True),
        ({"runs": "5"}, None, False, False),
        ({"runs": "5"}, "main", False, False),
        ({"until": "2%"}, None, False, False),
        ({"quick": True}, None, False, False),
        ({"run_seconds": "3"}, None, True, False),
        ({"runs": "8", "settle": "on"}, None, True, False),
        ({}, "published", False, False),
    ],
)
def test_what_the_user_fixes_stays_exact(flags, suite, settles, stretches):
    options = request.read(flags, suite).options
    assert (options.settle, options.stretch_runs) == (settles, stretches)


def test_a_released_result_is_repeated_with_its_own_rounds():
    stored = ROOT / "tests/stored/format-1"
    assert "settle" not in json.loads((stored / "manifest.json").read_text())["options"]
    options = request.read({}, repeat=str(stored)).options
    assert (options.settle, options.stretch_runs) == (False, False)


@pytest.mark.parametrize(("start_s", "seconds"), [(0.5, 3), (3, 7.5), (10, 6.4), (60, 3)])
def test_runs_are_stretched_as_far_as_five_rounds_fit_the_limit(start_s, seconds):
    assert stopping.run_length_s(Options(), 180, 2, start_s) == pytest.approx(seconds)
    pace = Pace.of(Options(), manifest().plan.heats[0].case).lasting(seconds)
    assert pace.turns * pace.turn_s == pytest.approx(seconds, rel=0.1)


@pytest.mark.parametrize(("workers", "start_s"), [(2, 4), (3, 3), (3, 4)])
def test_stretched_runs_leave_time_for_two_more_rounds(workers, start_s):
    seconds = stopping.run_length_s(Options(settle=True), 180, workers, start_s)
    assert seconds > 3
    assert 7 * workers * (start_s + seconds / 0.8) <= 180


def test_the_stopping_rule_keeps_its_coverage():
    setting = simulation.Setting({"settle": "on"}, 0.02, False, truth=1.03)
    covered, rounds = simulation.coverage(setting, 150)
    # So few trials can only show a gross loss. `make simulate` holds it to 93%.
    assert covered > 0.88
    assert rounds > 6


@pytest.mark.parametrize("side", [0, 1])
def test_a_gate_does_not_pass_if_either_side_has_lost_a_run(side):
    stored, runs = result([[100, 101, 99]] * 2, runs=3, fail_slower="5%")
    assert summarize(stored, runs).gate.outcome == "passed"
    lacking = stored.plan.cells[side].id
    stored.skipped_files = [SkippedFile(file_name="x.json", problem="empty", lacking_cell=lacking)]
    assert summarize(stored, runs).gate.outcome == "undecided"
