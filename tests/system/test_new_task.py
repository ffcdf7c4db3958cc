"""A task with a metric of its own is one folder and one line, and all else then works on it."""

import json
import shutil

import pytest

from tests.helpers import CPU, ROOT, named, replace_in

pytestmark = pytest.mark.frameworks
# On the scripted clock the first takes 2 ms for a single pass and the second 11 ms, while their
# throughputs, with passes queued, are the same.
QUICK_START, SLOW_START = "queued", "costly-sync"
FLAGS = ("--task", "first_pass", *CPU, "--monitor", "off")


@pytest.fixture
def extended(scripted, tmp_path):
    package = tmp_path / "extended/orchestrator"
    shutil.copytree(ROOT / "orchestrator", package)
    shutil.copytree(ROOT / "tests/new_task", package / "tasks/first_pass")
    replace_in(package / "domain/registry.py", '"loader",\n', '"loader",\n    "first_pass",\n')
    scripted.env |= {"PYTHONPATH": str(package.parent)}
    return scripted


def charts_in(folder):
    return {path.stem.partition("-")[2]: path.read_text() for path in folder.glob("charts/*.svg")}


def test_it_gets_its_flag_intervals_verdicts_gate_and_charts(extended):
    pair, sweep = named(QUICK_START, SLOW_START), ("--cold-starts", "1,2")
    done = extended("run", *pair, *FLAGS, *sweep, "--fail-slower", "5%", "--charts", "on")
    assert (done.code, done.statuses) == (1, ["ok"] * 4), done.err
    assert [cell["parameters"]["cold_start"] for cell in done.cells] == [1, 1, 2, 2]
    quick, slow = done.cells[:2]
    assert (quick["metric"], list(quick["metrics"])) == ("first_pass", ["first_pass"])
    assert quick["metrics"]["first_pass"]["ci95"] == pytest.approx([2, 2])
    assert slow["metrics"]["first_pass"]["median"] == pytest.approx(11)
    assert quick["throughput"]["median"] == pytest.approx(slow["throughput"]["median"], rel=0.02)

    ratio, gate = done.summary["ratios"][0], done.summary["gate"]
    assert (ratio["ci95"], ratio["verdict"]) == (pytest.approx([5.5, 5.5]), "faster")
    assert (gate["outcome"], gate["checks"][0]["ratio"]) == ("tripped", pytest.approx(2 / 11))
    assert f"scripted:{QUICK_START} is the fastest" in done.sentences
    assert "images/s" not in done.out

    charts = charts_in(done.folder)
    assert "first-pass time" in charts["sweep"].lower()
    assert any("ratio" in kind for kind in charts)
    assert not any("images/s" in chart or "samples/s" in chart for chart in charts.values())


def test_its_results_are_compared_merged_and_followed_over_time(extended):
    old, new = (extended("run", *named(path), *FLAGS).ok() for path in (QUICK_START, SLOW_START))
    slower = extended("compare", old.folder, new.folder, "--fail-slower", "5%", "--json")
    (match,) = json.loads(slower.out)["cells"]
    assert (slower.code, match["verdict"], match["ratio"]) == (1, "slower", pytest.approx(2 / 11))
    faster = extended("compare", new.folder, old.folder, "--fail-slower", "5%").ok()
    assert "5.50x" in faster.out
    assert " ms" in faster.out

    (ratio,) = extended("merge", old.folder, new.folder).ok().summary["ratios"]
    assert (ratio["ratio"], ratio["verdict"]) == (pytest.approx(5.5), "faster")
    history = extended("report", "--history").ok().out
    assert " ms" in history
    assert "samples/s" not in history + faster.out


def test_its_option_is_a_suite_key_and_is_refused_for_other_tasks(extended):
    assert "cold-starts" in json.loads(extended("schema", "suite").ok().out)["properties"]
    refused = extended("run", *named(QUICK_START), "--cold-starts", "2", "--dry-run")
    assert (refused.code, "add --task first_pass" in refused.err) == (2, True)
