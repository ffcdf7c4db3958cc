"""A result whose runs/ has been damaged, or added to by a sync tool."""

import os
import shutil
import subprocess

import pytest

import orchestrator
from orchestrator.app.results import reports
from orchestrator.app.results.compare import compare
from orchestrator.app.results.history import across_time
from orchestrator.app.results.merge import merge
from orchestrator.app.results.reports import summary_of
from orchestrator.app.upkeep.listing import listing
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder
from tests import results
from tests.helpers import CPU, files_under, named, replace_in

DAMAGE = {
    "empty": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:200]),
    "zeroed": lambda file: file.write_bytes(bytes(4096)),
    "not text": lambda file: file.write_bytes(b"\xff\x80" * 50),
    "not a record": lambda file: file.write_text("[]"),
    "unknown cell": lambda file: replace_in(file, '"cell": "', '"cell": "9'),
    "another round": lambda file: replace_in(file, '"round": 2', '"round": 3'),
    "impossible value": lambda file: replace_in(file, '"depth": 1', '"depth": 0'),
    "broken link": lambda file: (file.unlink(), file.symlink_to("nowhere")),
}
COPIES = (
    "{} (1).json",
    "{} 2.json",
    "{} - Copy.json",
    "Copy of {}.json",
    "copy_{}.json",
    "{} (Inés's conflicted copy 2026-12-01).json",
    "{}.sync-conflict-20261201-090000-ABCDEFG.json",
    "{}-LAPTOP-7.json",
    os.fsdecode(b"{} (c\xf3pia).json"),
)


@pytest.fixture
def folder(cli):
    """Three cells of five runs each."""
    return results.store(cli.cwd / "results", results.measured())


def second_run(folder):
    return min(folder.glob("runs/*-r002.json"))


def run_counts(summary):
    return [cell.runs for cell in summary.cells]


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=list(DAMAGE))
def test_a_damaged_file_costs_only_its_own_run(folder, damage):
    whole = summary_of(ResultFolder(folder))
    damage(file := second_run(folder))
    summary = summary_of(ResultFolder(folder))
    assert (run_counts(summary), summary.resumable) == ([4, 5, 5], True)
    assert summary.cells[1:] == whole.cells[1:]
    (note,) = summary.notes
    assert f"missing from the figures: runs/{file.name} is " in note


def test_a_cell_with_no_readable_run_says_so(folder):
    for file in folder.glob("runs/001-*"):
        file.write_bytes(b"")
    first = summary_of(ResultFolder(folder)).cells[0]
    assert (first.status, "none of its files in runs/" in first.reason) == ("failed", True)


def test_copies_are_counted_once(folder):
    whole, file = summary_of(ResultFolder(folder)), second_run(folder)
    for name in COPIES:
        shutil.copy(file, file.with_name(name.format(file.stem)))
    (folder / "locks").mkdir()
    for metadata in (file.with_name(f"._{file.name}"), folder / "locks/._pytorch.txt"):
        metadata.write_bytes(b"\x00\x05\x16\x07\xb0")
    summary = summary_of(ResultFolder(folder))
    assert summary.model_copy(update={"notes": []}) == whole
    assert summary.model_dump_json().count(" is a copy") == len(COPIES)
    assert ResultFolder(folder).locks() == {}


def test_of_two_files_that_differ_the_one_with_the_runs_own_name_counts(folder):
    whole, file = summary_of(ResultFolder(folder)), second_run(folder)
    copy = shutil.copy(file, file.with_stem(f"{file.stem} (1)"))
    replace_in(copy, '"depth": 1', '"depth": 9')
    summary = summary_of(ResultFolder(folder))
    assert summary.cells == whole.cells
    assert f"{copy.name} is a copy that differs" in summary.notes[0]


def test_a_copy_stands_in_for_its_damaged_original(folder):
    whole, file = summary_of(ResultFolder(folder)), second_run(folder)
    shutil.copy(file, file.with_stem(f"{file.stem} (1)"))
    file.write_bytes(b"")
    summary = summary_of(ResultFolder(folder))
    assert (summary.cells, summary.resumable) == (whole.cells, False)
    assert f"no run missing as a result: runs/{file.name} is empty" in summary.notes[0]


def test_every_command_opens_the_rest_and_names_the_file(cli, folder):
    other = results.store(cli.cwd / "results", results.measured())
    (file := second_run(folder)).write_bytes(b"")
    before = files_under(folder / "runs")
    flags, progress = {"results_dir": str(folder.parent), "charts": "off"}, ConsoleProgress()
    for outcome in (
        compare(str(other), str(folder), flags, None, None, progress),
        merge([str(folder), str(other)], flags, progress).summary,
        across_time(None, flags, None, progress),
    ):
        assert f"runs/{file.name} is empty" in " ".join(outcome.notes)
    listed = listing(str(folder.parent), shipped.catalog())["results"]
    assert [result["cases"] for result in listed] == [1, 1, 2]
    with pytest.warns(UserWarning, match=f"{file.name} is empty"):
        assert len(orchestrator.load(folder).runs) == 14
    assert files_under(folder / "runs") == before


def test_a_read_only_result_opens(cli, folder):
    (file := second_run(folder)).write_bytes(b"")
    mount = ["mount", "--bind", "-o", "ro", folder, folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("this user may not mount a folder")
    try:
        done = cli("report", "latest").ok()
    finally:
        subprocess.run(["umount", folder], check=True)
    assert (file.name in done.out, "Read-only file system" in done.err) == (True, True)


def test_an_anonymized_copy_tells_of_skipped_files_without_their_names(folder):
    file = second_run(folder)
    file.with_stem(f"{file.stem} (Kestrel's conflicted copy)").write_bytes(b"")
    flags = {"results_dir": str(folder.parent), "charts": "off", "anonymize": True}
    reports.refresh("latest", flags, ConsoleProgress())
    copy = folder.with_name(f"anonymized-{folder.name}")
    assert b"Kestrel" not in b"".join(files_under(copy).values())
    assert "(file 1) is empty" in summary_of(ResultFolder(copy)).notes[0]


@pytest.mark.frameworks
def test_resume_measures_a_complete_results_damaged_run_again_and_keeps_the_file(scripted):
    first = scripted("run", *named("fast"), *CPU).ok()
    truncated = (file := second_run(first.folder)).read_bytes()[:200]
    file.write_bytes(truncated)
    done = scripted("run", "--resume", "latest").ok()
    assert (done.cells[0]["runs"], done.summary["resumable"]) == (2, False)
    assert file.with_suffix(".replaced-1.json").read_bytes() == truncated
