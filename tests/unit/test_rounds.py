"""Which rounds are run and which runs count, through interruptions and limits."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from checks import made_up
from orchestrator.analysis import stopping
from orchestrator.analysis.case_runs import runs_by_case
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.work import Status
from tests.unit.samples import manifest

FAULTS = {
    "fails": {"status": Status.FAILED, "reason": "its own"},
    "is broken": {"status": Status.FAILED, "reason": "the engine", "outside": True},
}


def go_on(stored, runs, events=(), noise=lambda run: 1.0, round_s=10):
    """Adds to `runs` what is due, until an event kills it. The machine's speed is its own for
    every attempt at a round, and the cells' true ratios are those of their places."""
    (tally,) = runs_by_case(stored.plan, runs).values()
    cells, events, number = [cell.id for cell in tally.heat.cells], iter(events), 0
    share_s = stopping.time_share_s(stored.options, 0, 1)
    while True:
        ready = [cell for cell in cells if not tally.is_out(cell)]
        if not (number := stopping.next_round(tally, ready, stored.options, share_s, number)):
            return
        attempt, level = tally.attempts(number) + 1, 1 + len(runs)
        for cell in (cell for cell in tally.heat.order(number) if cell in ready):
            if (event := next(events, None)) == "killed":
                return
            seconds = level * (1 + cells.index(cell)) * noise(len(runs))
            fields = {"attempt": attempt, "started": 0, "ended": round_s} | FAULTS.get(event, {})
            runs.append(made_up.run(cell, number, [[seconds]], **fields))
            tally.add(runs[-1])


histories = st.lists(st.lists(st.sampled_from([*[None] * 8, "killed", *FAULTS]), max_size=14))


@given(histories, st.integers(2, 3), st.integers(1, 4))
def test_after_any_history_a_resume_leaves_whole_pairs_and_hides_no_failure(history, size, count):
    stored, runs = manifest(frameworks=["pytorch"] * size, runs=count), []
    for events in [*history, []]:
        go_on(stored, runs, events)
    assert len({(run.cell, run.round, run.attempt) for run in runs}) == len(runs)
    summary, places = (
        summarize(stored, runs),
        {c.id: n + 1 for n, c in enumerate(stored.plan.cells)},
    )
    for cell in summary.cells:
        reasons = [run.reason for run in runs if run.cell == cell.id]
        if "its own" in reasons:
            assert (cell.status, cell.reason, reasons[-1]) == ("failed", "its own", "its own")
        else:
            assert (cell.status, cell.runs) == ("ok", count)
            assert ("the engine" in reasons) == any("the engine" in w for w in cell.warnings)
    for ratio in summary.ratios:
        assert abs(ratio.ratio - places[ratio.b] / places[ratio.a]) < 1e-9
        assert ratio.rounds == count
    before = len(runs)
    go_on(stored, runs)
    assert len(runs) == before


@given(st.integers(0, 14))
def test_a_resume_repeats_no_more_than_the_broken_round(finished):
    stored, runs = manifest(frameworks="all"), []
    go_on(stored, runs, [*[None] * finished, "killed"])
    go_on(stored, runs)
    assert len(runs) == 15 + finished % 3


@given(st.integers(1, 5), st.integers(1, 12), st.integers(0, 99))
def test_added_rounds_go_on_with_the_plans_rotation(size, count, seed):
    short, long = (manifest(frameworks=["tf"] * size, runs=n, seed=seed) for n in (1, count))
    assert [short.plan.heats[0].order(n + 1) for n in range(count)] == long.plan.heats[0].rounds


def rounds_of(noise, **flags):
    stored, runs = manifest(**flags), []
    go_on(stored, runs, noise=noise)
    return summarize(stored, runs)


def test_until_adds_rounds_until_the_interval_is_narrow():
    wobble = itertools.cycle([1, 1.05, 1, 0.95, 1.02])
    summary = rounds_of(lambda _: next(wobble), until="2%")
    (ratio,) = summary.ratios
    assert 15 < ratio.rounds < 60
    assert ratio.ci95[1] / ratio.ratio <= 1.02
    assert summary.notes == []


def test_until_runs_no_fewer_rounds_than_were_asked_for():
    assert rounds_of(lambda _: 1, until="2%").ratios[0].rounds == 9
    assert rounds_of(lambda _: 1, until="2%", runs=12).ratios[0].rounds == 12


def test_the_time_limit_ends_a_case_and_says_what_it_fell_short_of():
    summary = rounds_of(lambda n: 1 + n % 3, until="2%", max_time="125s")
    assert summary.ratios[0].rounds == 12
    assert "after 12 rounds, short of --until 2%" in summary.notes[0]
    assert "after 2 rounds, short of --runs 5" in rounds_of(lambda _: 1, max_time="1s").notes[0]
    assert rounds_of(lambda n: 1 + n % 3, until="2%").ratios[0].rounds == 180


def test_cases_share_the_time_that_is_left():
    options = manifest(max_time="90s").options
    assert stopping.time_share_s(options, spent_s=10, cases_left=2) == 40
