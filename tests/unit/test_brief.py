"""What a terminal shows by default."""

import re

from orchestrator.analysis.summarize import summarize
from orchestrator.report import answer, terminal
from tests.unit import samples

SLOW, FAST = [100, 101, 99], [200, 203, 197]


def shown(speeds, **flags):
    summary = summarize(*samples.result(speeds, **{"runs": 3} | flags))
    return summary, terminal.render_brief(summary)


def test_it_fits_one_screen_and_ends_with_the_answer():
    stored, runs = samples.result([SLOW, FAST, [150, 152, 149]], runs=3, frameworks="all")
    for number, setup in enumerate(stored.setups.values()):
        setup.warnings = [f"trouble {number}.{n} " + "with many words " * 8 for n in range(3)]
    summary = summarize(stored, runs)
    text = terminal.render_brief(summary)
    assert max(map(len, text.splitlines())) <= 100
    assert len(text.splitlines()) <= 24
    assert text.rpartition("\n\n")[2].replace("\n", " ") == answer.of_result(summary)
    assert "--verbose has 5 more warnings" in text
    assert terminal.render(summary).count("Warning for") == 9


def test_more_columns_push_out_those_that_can_be_spared():
    stored, runs = samples.result([SLOW, FAST], runs=3, price="cpu=1", epoch_samples="1000000")
    summary = summarize(stored, runs)
    cells = [cell.model_copy(update={"path_used": "cudagraph-autotuned"}) for cell in summary.cells]
    text = terminal.render_brief(summary.model_copy(update={"cells": cells}))
    assert max(map(len, text.splitlines())) <= 100
    assert "cost/million" in text
    assert "status" not in text


def test_what_was_neither_asked_for_nor_measured_is_left_out():
    summary, text = shown([SLOW, FAST])
    for words in ("energy", "Cheapest", "p99", "cost/million"):
        assert words not in text + terminal.render(summary)
    assert "Cheapest: tensorflow" in shown([SLOW, FAST], price="cpu=1")[1]


def test_a_pair_is_given_one_way_round():
    summary, text = shown([[102, 104, 100], [100, 103, 99]], fail_slower="5%")
    for report in (text, terminal.render(summary)):
        assert "1.01" in report
        assert not re.search(r"0\.9\d+x", report)


def test_a_quick_run_gives_a_provisional_ranking_and_no_verdicts():
    summary, text = shown([[10], [230], [100]], frameworks="all", quick=True, runs=1)
    assert re.findall(r"^(\w+) +1 +ok", text, re.MULTILINE) == ["pytorch", "tensorflow", "opennn"]
    for report in (text, terminal.render(summary)):
        assert "Provisional ranking" in report
        assert "inconclusive" not in report


def test_contenders_that_share_a_library_share_its_name():
    summary = summarize(*samples.result([SLOW, FAST, SLOW], runs=3, frameworks="all"))
    cells = [
        cell.model_copy(update={"libraries": {"blas": blas}})
        for cell, blas in zip(summary.cells, ("Eigen 5", "MKL 2024", "Eigen 5"), strict=True)
    ]
    text = terminal.render(summary.model_copy(update={"cells": cells}))
    assert "BLAS: Eigen 5 in opennn, tensorflow; MKL 2024 in pytorch" in text
