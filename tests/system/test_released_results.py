"""Results that the release e15074e wrote give the same figures today, and can be resumed.

tests/stored/e15074e/README.md says how they were made.
"""

import csv
import json
import shutil

import pytest

import orchestrator
from tests.helpers import RELEASED, copy_shipped, files_under, replace_in, validate

RESULTS = ("tasks", "interrupted", "merged")
# These hold sentences, whose wording may change.
PROSE = {"notes", "warnings", "reason", "missing", "covers", "differences", "why"}


def read(file):
    return json.loads(file.read_text())


def read_csv(file):
    with file.open(newline="") as lines:
        return list(csv.DictReader(lines))


def leaves(value, path=""):
    """Every value under `value` by its path, and each list's length. Sentences are left out."""
    if isinstance(value, dict):
        children = {key: child for key, child in value.items() if key not in PROSE}
        flat = {}
    elif isinstance(value, list):
        children = dict(enumerate(value))
        flat = {f"{path} length": len(value)}
    else:
        return {path: value}
    for key, child in children.items():
        flat |= leaves(child, f"{path}/{key}")
    return flat


def assert_same_figures(today, released):
    """Today's output may have further fields."""
    expected, actual = leaves(released), leaves(today)
    assert {path: actual.get(path, "absent") for path in expected} == {
        path: pytest.approx(value, rel=1e-9, abs=0) if isinstance(value, float) else value
        for path, value in expected.items()
    }


def as_figures(row):
    def figure(text):
        try:
            return float(text)
        except ValueError:
            return text

    return {column: figure(text) for column, text in row.items()}


@pytest.fixture
def stored(cli):
    """Copies, since a report is written into its result."""
    return {name: shutil.copytree(RELEASED / name, cli.cwd / "results" / name) for name in RESULTS}


def test_the_stored_results_have_a_speed_for_every_task():
    cells = read(RELEASED / "tasks/summary.json")["cells"]
    measured = {cell["task"] for cell in cells if cell["throughput"]["median"]}
    assert measured == {"inference", "training", "matmul", "transfer", "loader"}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_and_reports_the_same_figures_and_columns(cli, stored, name):
    released = read(RELEASED / name / "summary.json")
    for report in stored[name].glob("summary.*"):
        report.unlink()
    opened = orchestrator.load(stored[name])
    assert_same_figures(opened.summary.model_dump(mode="json"), released)
    assert len(opened.runs) == len(list(stored[name].glob("**/runs/*.json")))

    reported = json.loads(cli("report", stored[name], "--json").ok().out)
    assert_same_figures(reported, released)
    validate(reported, "summary")

    rows, released_rows = (read_csv(f / "summary.csv") for f in (stored[name], RELEASED / name))
    released_columns = list(released_rows[0])
    assert list(rows[0])[: len(released_columns)] == released_columns
    assert_same_figures([*map(as_figures, rows)], [*map(as_figures, released_rows)])


def test_results_compare_and_merge_with_the_same_figures(cli, stored):
    pair = stored["tasks"], stored["interrupted"]
    compared = json.loads(cli("compare", *pair, "--json").ok().out)
    assert_same_figures(compared, read(RELEASED / "comparison.json"))
    merged, released = cli("merge", *pair).ok().summary, read(RELEASED / "merged/summary.json")
    for part in ("cells", "ratios", "gains", "choices"):
        assert_same_figures(merged[part], released[part])


@pytest.mark.frameworks
def test_an_interrupted_result_goes_on_with_newer_workers_and_says_so(cli, stored, tmp_path):
    folder = stored["interrupted"]
    earlier = files_under(folder / "runs")
    manifest = folder / "manifest.json"
    released = read(manifest)

    # A result resumes only on its own machine, so this one's facts are put into it. Its code's
    # hash, its plan, its locks and its fixture's hashes stay as the release wrote them.
    here = cli("run", "--from", folder, "--frameworks", "pytorch:eager", "--runs", "1").ok()
    facts = {key: here.manifest[key] for key in ("host", "host_id", "environments")}
    manifest.write_text(json.dumps(released | facts))

    def assert_refused(words, env=None):
        before = files_under(folder)
        refused = cli("run", "--resume", folder, env=env)
        assert (refused.code, words in refused.err) == (2, True), refused.err
        assert files_under(folder) == before

    (fixture,) = released["fixtures"].values()
    (environment,) = facts["environments"].values()
    for recorded, words in (
        (released["workloads_sha256"], "workers' code: was"),
        (environment["packages"]["numpy"], "package numpy: was"),
        (fixture["sha256"]["weights.safetensors"], "weights.safetensors: was"),
    ):
        replace_in(manifest, f'"{recorded}"', '"other"')
        assert_refused(words)
        replace_in(manifest, '"other"', f'"{recorded}"')

    done = cli("run", "--resume", folder).ok()
    assert [cell["runs"] for cell in done.cells] == [3, 3]
    assert (done.summary["complete"], done.summary["ratios"][0]["rounds"]) == (True, 3)
    assert earlier.items() < files_under(folder / "runs").items()
    (note,) = (note for note in done.summary["notes"] if "earlier release" in note)
    assert "starting with round 3 of resnet50" in note
    assert done.manifest["workloads_sha256"] == here.manifest["workloads_sha256"]

    # From now on the result belongs to today's workers.
    max(folder.glob("runs/*")).unlink()
    edited = copy_shipped(tmp_path / "edited")
    (edited / "workloads/pytorch/new.py").touch()
    assert_refused("workers' code: was", {"FAIRLAP_DATA_DIR": str(edited)})
