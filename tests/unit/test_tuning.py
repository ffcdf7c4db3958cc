"""Which candidates tuning starts, drops and crowns."""

import random

import pytest

from orchestrator.analysis import tuning
from orchestrator.domain.catalog import PathSpec
from orchestrator.domain.readings import Window
from orchestrator.domain.run import Run
from orchestrator.measure import load
from orchestrator.store import shipped


@pytest.mark.parametrize(
    ("saves_ms", "base_s", "known", "reason"),
    [
        (None, 0.12, True, None),
        (None, 0.2, False, "took 2.0 times as long"),
        (0, 0.1, True, "less optimised"),
        (0, 0.1, False, None),
        (2.5, 0.1, True, "at most 2.5 ms of the 100 ms"),
        (2.5, 0.01, True, None),
    ],
)
def test_a_variant_is_skipped_only_where_it_cannot_win(saves_ms, base_s, known, reason):
    variant = PathSpec(about="", variant_of="base", saves_at_most_ms=saves_ms)
    said = tuning.reason_to_skip(variant, {"base": base_s, "other": 0.1}, known)
    assert reason in said if reason else said is None


def test_a_variant_of_a_path_that_failed_is_tried():
    variant = PathSpec(about="", variant_of="base", saves_at_most_ms=0)
    assert tuning.reason_to_skip(variant, {"other": 0.1}, True) is None


def test_every_shipped_variant_names_a_path_that_is_no_variant():
    variants = [
        framework.paths[spec.variant_of]
        for framework in shipped.catalog().frameworks.values()
        for spec in framework.paths.values()
        if spec.variant_of
    ]
    assert variants
    assert not any(base.variant_of for base in variants)


def test_the_hopeless_go_after_two_turns_and_one_bad_turn_drops_nobody():
    assert tuning.still_close({"a": [1], "b": [9]}, False) == ["a", "b"]
    assert tuning.still_close({"a": [1, 1], "b": [9, 9], "c": [9, 1]}, False) == ["a", "c"]


def test_a_small_gap_needs_a_second_launch_however_steady_it_is():
    times = {"a": [1.0] * 8, "b": [1.02] * 8, "c": [1.2] * 8}
    assert tuning.still_close(times, relaunched=False) == ["a", "b"]
    assert tuning.still_close(times, relaunched=True) == ["a"]


def test_a_candidate_that_left_before_a_slow_spell_does_not_look_the_faster():
    times = {"winner": [1, 1, 4, 4], "dropped": [1.6, 1.6]}
    assert tuning.leader(times) == "winner"
    assert tuning.pass_times(times, "winner") == pytest.approx({"winner": 2, "dropped": 3.2})


def test_under_noise_the_choice_is_close_to_the_best_nine_times_in_ten():
    draw, truths = random.Random(0), {"a": 1.0, "b": 1.02, "c": 1.07, "d": 1.15, "e": 3.0}
    good = turns = 0
    for _ in range(200):
        times = {path: [] for path in draw.sample(list(truths), 5)}
        for turn in range(24):
            for path, seconds in times.items():
                seconds.append(truths[path] * draw.lognormvariate(0, 0.08))
            turns += len(times)
            times = {path: times[path] for path in tuning.still_close(times, turn >= 11)}
            if len(times) == 1:
                break
        good += truths[tuning.leader(times)] <= 1.03
    assert good >= 180
    assert turns / 200 < 24 * len(truths) / 2


class Readings:
    """Stands for a monitor on a machine with these utilisations."""

    def __init__(self, *utilisations):
        self.utilisations = list(utilisations)

    def begin(self):
        pass

    def end(self, passes, workers):
        busy = self.utilisations.pop()
        return Window(seconds=1, passes=passes, workers=workers, cpu_utilisation=busy)


@pytest.mark.parametrize(
    ("utilisations", "steal", "finding"),
    [
        ((0.02, 0.9, 0.05), 0, None),
        ((0.5, 0.5, 0.05), 0, "other programs used 50% of the processors' time"),
        ((0.02, 0.02, 0.02), 0.5, "the hypervisor stole over"),
    ],
)
def test_load_is_what_lasts(monkeypatch, utilisations, steal, finding):
    monkeypatch.setattr(load, "_SAMPLE_S", 0)
    watch = load.LoadWatch(Readings(*utilisations))
    for _ in utilisations:
        watch.sample()
    window = Window(seconds=1, passes=1, workers=1, cpu_steal=steal)
    said = watch.finding([Run(cell="a", round=0, windows=[window])])
    assert said.startswith(finding) if finding else said is None
