import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from checks import simulation
from orchestrator.analysis import statistics, stopping

speeds = st.floats(1, 1e6)


def test_paired_interval_is_scipys():
    a, b = [100, 110, 95, 120, 105], [80, 95, 70, 99, 90]
    estimate = statistics.paired_ratio(a, b)
    assert estimate.value == pytest.approx(stats.gmean(np.divide(a, b)))
    expected = stats.ttest_rel(np.log(a), np.log(b)).confidence_interval()
    assert estimate.interval() == pytest.approx(np.exp(expected))


def test_unpaired_interval_is_welchs():
    a, b = [100, 110, 95, 120, 105], [80, 81, 79]
    expected = stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    assert statistics.unpaired_ratio(a, b).interval() == pytest.approx(np.exp(expected))


@pytest.mark.parametrize("flags", [{"runs": "5"}, {"until": "2%"}])
def test_intervals_cover_the_truth_on_a_simulated_noisy_machine(flags):
    """`make simulate` does so with enough trials to tell 93% from 95%."""
    covered, _ = simulation.coverage(simulation.Setting(flags, 0.02, heavy=True), trials=400)
    assert 0.92 < covered < 0.985


def test_the_stopping_rule_keeps_coverage_where_stopping_at_once_would_not():
    random, covered = np.random.default_rng(0), {"rule": 0, "at once": 0}
    rules = {
        "rule": lambda values: stopping.is_settled(values, 0.02),
        "at once": lambda values: (
            len(values) >= 5 and statistics.geometric_mean(values).within(0.02)
        ),
    }
    for _ in range(4000):
        ratios = np.exp(random.normal(0, 0.04, 100)).tolist()
        for name, stops in rules.items():
            count = next(n for n in range(5, 100) if stops(ratios[:n]))
            low, high = statistics.geometric_mean(ratios[:count]).interval()
            covered[name] += (low <= 1 <= high) / 4000
    assert covered["at once"] < 0.93 <= covered["rule"]


@given(st.lists(st.floats(0.8, 1.25), min_size=2, max_size=8), st.sampled_from([0, 0.02, 0.1]))
def test_the_rounds_needed_are_the_fewest_that_give_a_verdict(ratios, margin):
    seen = statistics.geometric_mean(ratios)
    needed = statistics.rounds_needed(seen, margin)
    assume(needed and statistics.verdict(seen.interval(), margin) == "inconclusive" and seen.error)

    def verdict_after(count):
        later = statistics.Estimate(
            seen.centre, seen.error * (len(ratios) / count) ** 0.5, count - 1
        )
        return statistics.verdict(later.interval(), margin)

    assert verdict_after(needed) != "inconclusive"
    assert verdict_after(needed - 1) == "inconclusive"


@pytest.mark.parametrize("drift", [None, 0.03])
def test_unpaired_intervals_allow_for_drift_between_results(drift):
    random, covered = np.random.default_rng(0), {drift: 0, 0: 0}
    for _ in range(1000):
        a, b = (np.exp(random.normal(0, 0.03) + random.normal(0, 0.03, 10)) for _ in "ab")
        for allowed in covered:
            low, high = statistics.unpaired_ratio(a, b, allowed).interval()
            covered[allowed] += low <= 1 <= high
    assert covered[0] < 600
    assert 930 <= covered[drift] <= 970


@given(st.lists(st.tuples(speeds, speeds), min_size=2, max_size=12))
def test_swapping_the_sides_inverts_the_ratio(pairs):
    a, b = zip(*pairs, strict=True)
    for compare in (statistics.paired_ratio, statistics.unpaired_ratio):
        ratio, inverse = compare(a, b), compare(b, a)
        low, high = ratio.interval()
        assert low <= ratio.value <= high
        assert (ratio.value * inverse.value, high * inverse.interval()[0]) == pytest.approx((1, 1))


def test_one_run_has_no_interval():
    assert statistics.paired_ratio([3], [2]).value == pytest.approx(1.5)
    assert statistics.paired_ratio([3], [2]).interval() is None
    assert statistics.unpaired_ratio([3], [2, 2]).interval() is None


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((0.99, 1.015), "equivalent"),
        ((1.005, 1.015), "equivalent"),
        ((1.005, 1.03), "faster"),
        ((0.9, 0.999), "slower"),
        ((0.97, 1.01), "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_verdict(interval, verdict):
    assert statistics.verdict(interval, 0.02) == verdict


def test_a_percentile_needs_enough_values():
    assert statistics.percentile(range(1, 21), 90) == 18
    assert statistics.percentile(range(1, 20), 90) is None
    assert statistics.percentile(range(1, 200), 99) is None
