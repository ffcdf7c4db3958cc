"""The published schemas, and a stored result that every later release must open whole."""

import json
import shutil

import jsonschema
import pytest
import yaml

from orchestrator.app.results.reports import summary_of
from orchestrator.app.upkeep import schemas
from orchestrator.domain.errors import UsageError
from orchestrator.report import csv_file, markdown
from orchestrator.store.results import ResultFolder
from tests.helpers import ROOT, replace_in, validate

# Never edit these: a release that cannot open one needs a migration.
STORED = sorted((ROOT / "tests/stored").glob("format-*"))
# Sentences that the summary makes anew, whose wording may change.
PROSE = ("warnings", "notes", "missing", "covers")


def read(path):
    return json.loads(path.read_text())


def assert_holds(now, stored, passed_over=(), where=""):
    """Fields may have been added."""
    if isinstance(stored, dict):
        for key in stored.keys() - set(passed_over):
            assert_holds(now[key], stored[key], passed_over, f"{where}/{key}")
    elif isinstance(stored, list):
        for ours, theirs in zip(now, stored, strict=True):
            assert_holds(ours, theirs, passed_over, where)
    else:
        assert now == (pytest.approx(stored) if isinstance(stored, float) else stored), where


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_result_opens_whole(path):
    folder = ResultFolder(path)
    manifest, summary = folder.manifest(), summary_of(folder)
    assert_holds(manifest.model_dump(mode="json"), read(path / "manifest.json"))
    files = sorted(path.glob("runs/*.json"))
    assert_holds([r.model_dump(mode="json") for r in folder.runs(manifest)], list(map(read, files)))
    assert_holds(summary.model_dump(mode="json"), read(path / "summary.json"), PROSE)
    assert folder.locks().keys() == manifest.environments.keys()
    assert summary.ratios
    assert summary.cells[-1].contender in markdown.render(summary)
    assert len(csv_file.render(summary).splitlines()) == 1 + len(summary.cells)
    for file in (*files, path / "manifest.json", path / "summary.json"):
        validate(read(file), "run" if file in files else file.stem)


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("manifest.json", '"schema_version": 1', '"schema_version": 2', "has format 2, and this"),
        ("runs/*", '"schema_version": 1', '"schema_version": 7', "has format 7"),
        ("manifest.json", '"fixture": "', '"fixture": "x', "is damaged"),
    ],
)
def test_a_newer_file_or_a_damaged_manifest_is_refused_by_name(
    tmp_path, pattern, old, new, message
):
    folder = shutil.copytree(STORED[0], tmp_path / "result")
    replace_in(file := min(folder.glob(pattern)), old, new)
    with pytest.raises(UsageError, match=f"{file.name} {message}"):
        summary_of(ResultFolder(folder))


@pytest.mark.parametrize("name", schemas.SCHEMAS)
def test_the_published_schemas_are_current(name):
    """`make schemas` writes them."""
    published = read(ROOT / f"schemas/{name}.schema.json")
    jsonschema.Draft202012Validator.check_schema(published)
    assert published == json.loads(json.dumps(schemas.schema(name)))


def test_the_suites_schema_takes_suites_and_no_slip():
    for path in ROOT.glob("suites/*.yaml"):
        validate(yaml.safe_load(path.read_text()), "suite")
    validate({"engines": "tf,pt", "batch": [1, 8], "until": "2%", "image_size": "9x9"}, "suite")
    for slip in ({"bacth": 1}, {"batch": [0]}, {"precision": "pf32"}, {"quick": 3}):
        with pytest.raises(jsonschema.ValidationError):
            validate(slip, "suite")
