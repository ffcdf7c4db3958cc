"""The metrics of text generation, with their intervals, verdicts, gates and ceilings."""

import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checks import made_up
from orchestrator.analysis import stopping, tokens
from orchestrator.analysis.case_runs import runs_by_case
from orchestrator.analysis.compare import Side, compare
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.errors import UsageError
from orchestrator.domain.readings import Window
from orchestrator.domain.work import Status
from orchestrator.tasks.generation.metrics import METRICS
from tests.generation_results import generated, turn

# One request of 101 tokens in 2 s: 0.5 s to the first, then gaps with a median of 10 ms, a 99th
# percentile of 110 ms and a mean of 15 ms.
REQUEST = [0.5, 0.41, 0.11, *[0.01] * 98]
# Each metric's value for such requests at batch 2, with the readings that `timed` gives them.
VALUES = {
    "time_per_token": 10,
    "time_to_first_token": 500,
    "time_per_token_p99": 110,
    "mean_time_per_token": 15,
    "tokens_per_s": 101,
    "peak_memory": 800,
    "peak_gpu_memory": 3000,
    "gpu_energy_per_token": 2000,
    "cpu_energy_per_token": 500,
}
# By round, how many times as costly a run is. The geometric mean and the median are 1.
SCATTER = (1 / 1.001, 1, 1.001)
# Student's t at 95% for two degrees of freedom, times the standard error of those logarithms.
REACH = math.exp(4.302653 * math.log(1.001) / math.sqrt(3))


def timed(run, factor):
    """Gives a run two requests that take `factor` times the time, memory and energy of REQUEST."""
    run.turns = [turn([[factor * seconds for seconds in REQUEST]] * 2)]
    run.peak_host_memory_bytes = round(8e8 * factor)
    energy = {"gpu_energy_j": 808 * factor, "cpu_energy_j": 202 * factor}
    memory = round(3e9 * factor)
    run.windows = [Window(seconds=4, passes=2, workers=1, gpu_memory_bytes=memory, **energy)]


def result(pytorch=1, openvino=1, **flags):
    """Each contender's cost, as a factor. Only PyTorch's varies between rounds."""
    asked = {"frameworks": "pytorch,openvino", "batch": "2", "new_tokens": "101", "runs": "3"}
    manifest, runs = generated(passes=1, rounds=3, **asked | flags)
    for run in runs:
        timed(run, pytorch * SCATTER[run.round - 1] if "pytorch" in run.cell else openvino)
    return manifest, runs


def run_of(*passes, others=()):
    run = made_up.run("cell", 1, [])
    run.turns = [turn(list(passes))]
    run.other_instances = [[turn([times])] for times in others]
    return run


def test_every_metric_has_an_expected_value_here():
    assert [metric.name for metric in METRICS] == list(VALUES)


@pytest.mark.parametrize(("name", "value"), VALUES.items())
def test_a_metric_has_its_value_and_its_interval(name, value):
    figure = summarize(*result()).cells[0].metrics[name]
    assert figure.median == pytest.approx(value)
    assert figure.ci95 == pytest.approx((value / REACH, value * REACH))
    assert figure.more_is_better == (name == "tokens_per_s")


@pytest.mark.parametrize(("cost", "verdict"), [(2, "faster"), (0.5, "slower"), (1, "equivalent")])
def test_half_the_cost_is_a_ratio_of_two_by_every_metric(cost, verdict):
    summary = summarize(*result(openvino=cost, margin="2%"))
    assert [ratio.metric for ratio in summary.metric_ratios] == list(VALUES)
    for ratio in summary.metric_ratios:
        assert ratio.ratio == pytest.approx(cost)
        assert ratio.ci95 == pytest.approx((cost / REACH, cost * REACH))
        assert ratio.verdict == verdict


def test_a_difference_within_the_scatter_is_inconclusive_by_every_metric():
    ratios = summarize(*result(openvino=1.001, margin="0.1%")).metric_ratios
    assert [ratio.verdict for ratio in ratios] == ["inconclusive"] * len(VALUES)


def test_the_time_per_token_decides_though_another_reaches_the_first_token_sooner():
    summary = summarize(*generated(frameworks="pytorch,openvino", noise=0))
    (deciding,) = summary.ratios
    assert (deciding.ratio, deciding.verdict) == (pytest.approx(0.5), "slower")
    (first,) = summary.judged_by("time_to_first_token").ratios
    assert (first.ratio, first.verdict) == (pytest.approx(1.5), "faster")


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize(("cost", "outcome"), [(1.25, "tripped"), (0.8, "passed")])
def test_any_metric_can_be_gated_within_a_result_and_between_two(name, cost, outcome):
    within = summarize(*result(openvino=cost, fail_slower="5%", metric=name)).gate
    old, new = Side.of(*result()), Side.of(*result(openvino=cost))
    between = compare(old, new, 0.02, None, 0.05, [name]).gate
    for gate in (within, between):
        check = gate.checks[-1]
        assert (gate.outcome, check.metric) == (outcome, name)
        assert check.ratio == pytest.approx(1 / cost)


def test_a_gate_checks_only_the_time_per_token_unless_it_is_given_metrics():
    old, new = (Side.of(*generated({"pytorch": (first, 0.02)}, noise=0)) for first in (0.1, 0.2))
    usual = compare(old, new, 0.02, None, 0.05).gate
    assert (usual.outcome, {c.metric for c in usual.checks}) == ("passed", {"time_per_token"})
    named = compare(old, new, 0.02, None, 0.05, ["time_to_first_token", "time_per_token"]).gate
    (tripped,) = (check for check in named.checks if check.outcome == "tripped")
    assert tripped.label.startswith("pytorch on ")
    assert tripped.label.endswith(", by time to first token")
    assert named.confidence == pytest.approx(1 - 0.05 / 6)
    with pytest.raises(UsageError, match="time_to_first_token"):
        compare(old, new, 0.02, None, 0.05, ["time_to_frist_token"])


def test_a_gate_on_a_metric_that_was_not_measured_does_not_pass_and_says_why():
    gate = summarize(*generated(fail_slower="5%", metric="time_per_token_p99")).gate
    assert gate.outcome == "undecided"
    assert "needs 200 gaps between tokens in a run" in gate.checks[0].reason


def test_the_gpus_memory_does_not_count_while_another_worker_is_resident():
    manifest, runs = result()
    for run in runs:
        run.windows = [window.model_copy(update={"workers": 2}) for window in run.windows]
    assert VALUES.keys() - summarize(manifest, runs).cells[0].metrics.keys() == {"peak_gpu_memory"}


def test_beams_add_no_tokens():
    metrics = summarize(*result(beams="4")).cells[0].metrics
    assert {name: figure.median for name, figure in metrics.items()} == pytest.approx(VALUES)


_SECONDS = st.floats(1e-6, 10)
_PASSES = st.lists(st.lists(_SECONDS, min_size=2, max_size=20), min_size=1, max_size=6)


@given(_PASSES, _PASSES, st.integers(1, 12))
def test_the_token_statistics_equal_their_definitions_over_all_instances(own, others, repeats):
    own = own * repeats
    run = run_of(*own, others=others)
    gaps = [gap for times in own + others for gap in times[1:]]
    assert tokens.first_token_s(run) == statistics.median(times[0] for times in own + others)
    assert tokens.median_gap_s(run) == statistics.median(gaps)
    assert tokens.mean_gap_s(run) == pytest.approx(statistics.fmean(gaps))
    covering = (gap for gap in sorted(gaps) if 100 * sum(g <= gap for g in gaps) >= 99 * len(gaps))
    assert tokens.p99_gap_s(run) == (next(covering) if len(gaps) >= 200 else None)


@pytest.mark.parametrize(("count", "p99"), [(199, None), (200, 198), (201, 199), (1000, 990)])
def test_the_p99_is_the_nearest_rank_and_needs_200_gaps(count, p99):
    assert tokens.p99_gap_s(run_of([5000, *range(count, 0, -1)])) == p99


def test_runs_that_are_too_short_for_a_p99_are_pooled_for_one():
    cell = summarize(*generated(noise=0)).cells[0]
    assert "time_per_token_p99" not in cell.metrics
    assert (cell.generation.gaps, cell.generation.pooled_p99_ms) == (5 * 3 * 31, pytest.approx(20))


def next_round(noisy_first_token, **flags):
    """After 9 rounds in which OpenVINO always takes half of PyTorch's time per token."""
    asked = {"frameworks": "pytorch,openvino", "runs": "5", "noise": 0, "rounds": 9}
    manifest, runs = generated({"openvino": (0.1, 0.01)}, **asked | flags)
    for run in runs:
        if noisy_first_token and "openvino" in run.cell:
            run.turns = [turn([[0.1 * 1.5 ** (-1) ** run.round, *[0.01] * 31]])]
    (case_runs,) = runs_by_case(manifest.plan, runs).values()
    cells = [cell.id for cell in manifest.plan.cells]
    return stopping.next_round(case_runs, cells, manifest.options, 1000, after=9)


@pytest.mark.parametrize("goal", [{"settle": "on"}, {"settle": "off", "until": "2%"}])
def test_rounds_go_on_for_a_noisy_metric_only_if_it_is_gated(goal):
    gated = {"fail_slower": "5%", "metric": "time_to_first_token"}
    assert next_round(True, **goal) is None
    assert next_round(True, **goal, **gated) == 10
    assert next_round(False, **goal, **gated) is None


def test_rounds_do_not_go_on_for_a_gated_metric_that_no_run_measures():
    assert next_round(True, settle="on", fail_slower="5%", metric="gpu_energy_per_token") is None


@pytest.mark.parametrize(
    ("flags", "weight_bytes", "cache_bytes"),
    [
        # On average, half of the 101 new tokens are cached. Each token has 10,000 values.
        ({}, 4e8, 2 * (128 + 50.5) * 10_000 * 4),
        ({"beams": "4"}, 4e8, 2 * (128 + 4 * 50.5) * 10_000 * 4),
        ({"precision": "int4"}, 1e8 * 4.5 / 8, 2 * (128 + 50.5) * 10_000 * 2),
    ],
)
def test_decoding_is_held_against_the_bandwidth(flags, weight_bytes, cache_bytes):
    decoding = summarize(*result(**flags)).cells[0].generation.decoding
    assert decoding.step_cache_bytes == cache_bytes
    assert decoding.bytes_per_s == pytest.approx((weight_bytes + cache_bytes) / 0.01)
    assert decoding.ceiling_share == pytest.approx(decoding.bytes_per_s / 5e10)


def test_the_prompt_is_held_against_the_arithmetic_and_the_whole_request_against_nothing():
    cell = summarize(*result()).cells[0]
    assert cell.generation.prompt.flop_per_s == pytest.approx(2 * 128 * 2e8 / 0.5)
    assert cell.generation.prompt.ceiling_share == pytest.approx(0.256)
    assert (cell.flop_per_s, cell.ceiling_share) == (None, None)


def test_without_ceilings_there_are_rates_and_no_shares():
    manifest, runs = result()
    for setup in manifest.setups.values():
        setup.peaks, setup.bandwidth = [], None
    generation = summarize(manifest, runs).cells[0].generation
    assert generation.decoding.bytes_per_s == pytest.approx(4.1428e10)
    assert (generation.decoding.ceiling_share, generation.prompt.ceiling_share) == (None, None)


def test_one_wrong_run_takes_every_figure_from_its_cell_and_none_from_the_other():
    manifest, runs = result()
    runs[0].status, runs[0].reason = Status.WRONG_OUTPUT, "it stopped early"
    wrong, right = summarize(manifest, runs).cells
    generation = wrong.generation
    assert (wrong.metrics, wrong.quality) == ({}, None)
    assert (generation.decoding, generation.prompt, generation.pooled_p99_ms) == (None, None, None)
    assert right.metrics.keys() == VALUES.keys()
