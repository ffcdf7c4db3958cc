import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.analysis import statistics

speeds = st.floats(1, 1e6)


def test_paired_interval_is_scipys():
    a, b = [100, 110, 95, 120, 105], [80, 95, 70, 99, 90]
    ratio, interval = statistics.paired_ratio(a, b)
    assert ratio == pytest.approx(stats.gmean(np.divide(a, b)))
    expected = stats.ttest_rel(np.log(a), np.log(b)).confidence_interval()
    assert interval == pytest.approx(np.exp(expected))


def test_unpaired_interval_is_welchs():
    a, b = [100, 110, 95, 120, 105], [80, 81, 79]
    expected = stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    assert statistics.unpaired_ratio(a, b)[1] == pytest.approx(np.exp(expected))


def test_intervals_cover_the_truth_95_times_in_100_despite_drift():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(2000):
        drift = random.normal(0, 0.3, 5)
        a, b = (np.exp(drift + random.normal(shift, 0.04, 5)) for shift in (0.1, 0))
        low, high = statistics.paired_ratio(a, b)[1]
        covered += low <= np.exp(0.1) <= high
    assert 0.935 < covered / 2000 < 0.965


@given(st.lists(st.tuples(speeds, speeds), min_size=2, max_size=12))
def test_swapping_the_sides_inverts_the_ratio(pairs):
    a, b = zip(*pairs, strict=True)
    for compare in (statistics.paired_ratio, statistics.unpaired_ratio):
        ratio, (low, high) = compare(a, b)
        inverse, (other_low, _) = compare(b, a)
        assert low <= ratio <= high
        assert (ratio * inverse, high * other_low) == pytest.approx((1, 1))


def test_one_run_has_no_interval():
    assert statistics.paired_ratio([3], [2]) == (1.5, None)
    assert statistics.unpaired_ratio([3], [2, 2])[1] is None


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
