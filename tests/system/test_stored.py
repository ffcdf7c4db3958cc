"""What is made of stored results: histories, anonymized copies and frames."""

import getpass
import json
import platform
import shutil

import pytest

import orchestrator
from orchestrator.store.files import host_id
from tests import results
from tests.helpers import ROOT, files_under, tree, validate


@pytest.fixture
def stored(cli):
    return lambda result: results.store(cli.cwd / "results", result)


def test_history_follows_a_cell_across_versions_and_passes_over_a_damaged_result(cli, stored):
    made = [stored(results.measured(version)) for version in ("1.0", "1.0", "2.0", "3.0")]
    stored(results.measured(batch="7"))
    (made[3] / "manifest.json").write_text("{")
    # Its parts are results that are there already.
    cli("merge", *made[:2]).ok()
    history = json.loads(cli("report", "--history", "--json").ok().out)
    validate(history, "history")
    assert [len(track["sightings"]) for track in history["tracks"]] == [3] * 3 + [1] * 3
    seen = history["tracks"][0]["sightings"]
    assert [sighting["version_before"] for sighting in seen] == [None, None, "1.0"]
    assert made[3].name in history["notes"][-1]
    assert "1.0 -> 2.0" in cli("report", made[0], "--history").ok().out
    assert "batch 7" not in (cli.cwd / "results/history/report.html").read_text()


def test_an_anonymized_copy_keeps_every_figure_and_no_name(cli, stored):
    here = f"{getpass.getuser()} on {platform.node()}"
    said = f"cannot read /home/kestrel/secret plans/a.png as kestrel at lab7 or 10.1.2.3; {here}"
    manifest, runs = results.troubled(said)
    manifest.host_id = host_id("lab7")
    manifest.differences = [
        "host: was 802f435393e7, now 0123456789ab",
        "--dataset: was /data/kestrel's old plans, now synthetic",
        "pytorch package nvidia-cudnn: was 9.1.0.70, now 9.2.0.82",
    ]
    private = {"dataset": "/home/kestrel/secret plans", "base_image": {"": "hub.corp.test/base:1"}}
    manifest.options = manifest.options.model_copy(update=private)
    for run in runs:
        run.read_back = run.read_back.model_copy(update={"version": "1.0"})
    folder = stored((manifest, runs))
    (folder / "logs/worker.log").write_text(said)
    whole = json.loads(cli("report", "latest", "--json").ok().out)
    before = files_under(folder)
    done = cli("report", "latest", "--anonymize", "--json").ok()
    copy = folder.with_name(f"anonymized-{folder.name}")
    assert (files_under(folder), str(copy) in done.err) == (before, True)

    other = stored(results.measured())
    cli("compare", folder, other, "--anonymize", "--out", copy / "compared")
    cli("report", "--history", "--anonymize", "--out", copy / "history").ok()
    merged = cli("merge", folder, other, "--anonymize").folder
    shutil.move(merged.with_name(f"anonymized-{merged.name}"), copy / "merged")
    texts = [path.read_text() for path in copy.rglob("*") if path.is_file()]
    assert sum("<!doctype html>" in text for text in texts) == 4
    secrets = ("kestrel", "plans", "lab7", "10.1.2.3", "corp", "GPU-a", manifest.host_id, here)
    assert [word for word in (*secrets, "802f") if word in "".join([*texts, done.out])] == []
    assert manifest.differences[-1] in json.loads(done.out)["differences"]
    for key in ("throughput", "status", "output_error"):
        assert [c[key] for c in json.loads(done.out)["cells"]] == [c[key] for c in whole["cells"]]
    assert "Add --dataset" in cli("run", "--from", copy, "--dry-run").err


def test_load_gives_frames_from_which_the_summary_can_be_worked_out(stored):
    result = orchestrator.load(stored(results.measured(batch="2,8")))
    cells, runs, passes = result.cells.set_index("id"), result.runs, result.passes
    assert (len(cells), len(runs), len(passes)) == (6, 30, 30 * (5 + 32))
    medians = passes[passes.phase == "timed"].groupby(["cell", "round"]).seconds.median()
    for cell in result.summary.cells:
        speed = cell.throughput.median
        assert cell.batch / medians[cell.id].median() == pytest.approx(speed)
        assert runs[runs.cell == cell.id].throughput.median() == pytest.approx(speed)
        assert [run.round for run in result.runs_of(cell.id)] == [1, 2, 3, 4, 5]
    assert passes[passes.throttled][["round", "turn"]].drop_duplicates().values.tolist() == [[2, 3]]


def test_load_opens_a_merged_result_and_names_what_is_none(cli, stored):
    cli("merge", stored(results.troubled()), ROOT / "tests/stored/format-1")
    result = orchestrator.load("latest", cli.cwd / "results")
    assert len(result.manifests) == 2
    wrong = result.cells[result.cells.status == "wrong_output"].id.item()
    assert result.runs[result.runs.cell == wrong].throughput.isna().tolist() == [True] * 5
    assert set(result.passes.cell) <= set(result.runs.cell) < set(result.cells.id)
    with pytest.raises(orchestrator.FairlapError, match="is no result"):
        orchestrator.load(cli.cwd)


def test_a_page_replaces_its_own_files_and_nobody_elses(cli, stored):
    pair = stored(results.measured()), stored(results.measured())
    mine = tree(cli.cwd / "mine", {"summary.md": "mine", "charts/2024-sales.png": "mine"})
    refused = cli("compare", *pair, "--out", mine)
    assert (refused.code, set(files_under(mine).values())) == (2, {b"mine"})
    for _ in range(2):
        cli("compare", *pair, "--out", "page").ok()
