"""Which cell is exported and where to, and what its requirements and its script hold."""

import ast
import itertools
import subprocess
import sys

import numpy as np
import pytest

import orchestrator
from checks import made_up
from orchestrator.app.export import choice, destination, files, requirements, script
from orchestrator.app.results import selection
from orchestrator.domain.errors import UsageError
from orchestrator.domain.quality import Quality
from orchestrator.store.results import ResultFolder
from tests import results
from tests.helpers import ROOT, tree
from tests.unit import samples
from tests.unit.samples import CATALOG


def stored_cells(tmp_path, **flags):
    return selection.cells_of(ResultFolder(results.store(tmp_path, results.measured(**flags))))


def chosen(cells, wanted=None):
    cell = choice.winner(cells, wanted)[0]
    return cell.summary.framework, cell.summary.batch, cell.measured_path


def test_the_fastest_of_the_cells_that_the_words_describe_is_exported(tmp_path):
    cells = stored_cells(tmp_path, frameworks="pytorch,tensorflow:graph", batch="1,8")
    assert chosen(cells) == ("pytorch", 8, "inductor")
    assert chosen(cells, "TF") == ("tensorflow", 8, "graph")
    assert chosen(cells, "tensorflow:graph, batch=1,fp32") == ("tensorflow", 1, "graph")
    assert chosen(cells, cells[0].summary.id) == ("pytorch", 1, "inductor")
    with pytest.raises(UsageError, match=r"no cell matches 'int8'.*001-pytorch-best \(resnet50"):
        chosen(cells, "int8")


def test_a_cell_of_a_merged_result_leads_to_its_part(tmp_path):
    slow, fast = (results.store(tmp_path, results.measured(factor=factor)) for factor in (1, 2))
    merging = [sys.executable, "-m", "orchestrator", "merge", slow, fast, "--charts", "off"]
    subprocess.run([*merging, "--results-dir", tmp_path], check=True, capture_output=True)
    winner, _ = choice.winner(selection.cells_of(ResultFolder.find("latest", str(tmp_path))), None)
    assert (winner.summary.id, winner.planned.id) == ("2-002-pytorch-best", "002-pytorch-best")
    assert winner.folder.manifest().id == fast.name


def with_quality(stored, value, least):
    figure = {"measure": "cosine_similarity", "output": "y", "ci95": (value, value), "samples": 99}
    quality = Quality(**figure, value=value, figures=[], too_few=False)
    stored.manifest.options = stored.manifest.options.model_copy(update={"min_quality": least})
    summary = stored.summary.model_copy(update={"quality": quality})
    return selection.StoredCell(**vars(stored) | {"summary": summary})


def test_the_winner_meets_the_least_quality_unless_another_cell_is_named(tmp_path):
    fast, slow = stored_cells(tmp_path, frameworks="pytorch,tensorflow:graph")
    cells = [with_quality(fast, 0.9, 0.99), with_quality(slow, 0.999, 0.99)]
    assert choice.winner(cells, None) == (cells[1], [])
    named, (note,) = choice.winner(cells, "pytorch")
    assert named == cells[0]
    assert "does not meet the result's --min-quality: cosine similarity 90" in note
    with pytest.raises(UsageError, match="no cell meets the result's --min-quality"):
        choice.winner(cells[:1], None)


def test_the_winner_is_within_the_latency_budget(tmp_path):
    manifest = samples.manifest(frameworks="pytorch:eager", batch="1,8", scenario="latency")
    manifest.options = manifest.options.model_copy(update={"latency_budget": 0.015})
    runs = [
        made_up.run(cell.id, number, [[seconds] * 200])
        for cell, seconds in zip(manifest.plan.cells, (0.01, 0.02), strict=True)
        for number in range(1, 6)
    ]
    cells = selection.cells_of(ResultFolder(results.store(tmp_path, (manifest, runs))))
    assert choice.winner(cells, None) == (cells[0], [])
    assert "--latency-budget: its p99 is 20 ms" in choice.winner(cells, "batch=8")[1][0]


@pytest.mark.parametrize(
    ("flags", "wanted", "message"),
    [
        ({}, "opennn", "scripts only for onnxruntime, .* and not for opennn"),
        ({"task": "training"}, None, "it measures --task training"),
        ({"model": "resnet50,distilbert"}, None, "these cells do different work"),
        ({"model": "mask-rcnn"}, "pytorch", "uses operators of Fairlap's own"),
    ],
)
def test_what_cannot_be_exported_is_refused_before_anything_is_made(
    tmp_path, flags, wanted, message
):
    result = results.store(tmp_path, results.measured(**flags))
    with pytest.raises(UsageError, match=message):
        orchestrator.export(result, cell=wanted, to=tmp_path / "served")
    assert not (tmp_path / "served").exists()


def test_a_wrong_cell_and_a_contender_of_the_users_are_refused(tmp_path):
    manifest, runs = results.troubled()
    manifest.setups["001-opennn-best"].status = None
    manifest.contenders_sha256 = {"opennn": "0" * 64}
    runs += [run for run in results.measured()[1] if run.cell == "001-opennn-best"]
    cells = selection.cells_of(ResultFolder(results.store(tmp_path, (manifest, runs))))
    with pytest.raises(UsageError, match="it is wrong_output"):
        choice.winner(cells, "003-tensorflow-best")
    with pytest.raises(UsageError, match="opennn is a contender of your own"):
        choice.winner(cells, "opennn")


def test_only_a_new_or_empty_folder_is_filled(tmp_path):
    tree(tmp_path, {"made/run.py": "ours", "taken/.hidden": "theirs", "file": "theirs"})
    for given, message in (("taken", "already holds files"), ("file/below", "is no folder")):
        with pytest.raises(UsageError, match=message):
            destination.fill(str(tmp_path / given), tmp_path / "made")
    assert [path.name for path in (tmp_path / "taken").iterdir()] == [".hidden"]
    filled = destination.fill(str(tmp_path / "a new/földer"), tmp_path / "made")
    assert {path.name: path.read_text() for path in filled.iterdir()} == {"run.py": "ours"}


def test_requirements_follow_only_the_extras_that_are_asked_for():
    dependencies = {
        "Engine": ["Tool_Kit[blas] ==1 ; sys_platform == 'linux'", "docs; extra == 'dev'"],
        "tool-kit": ['fast.blas; extra == "blas"', "fft; extra == 'fft'", "engine"],
        "converter": ["engine"],
    }
    assert requirements.needed(["engine==2"], dependencies) == {"engine", "tool-kit", "fast-blas"}


def test_requirements_keep_the_locks_markers_and_hashes():
    lock = (ROOT / "docker/onnxruntime/requirements-cpu.txt").read_text()
    kept = requirements.from_lock(lock, {"numpy", "onnxruntime"})
    entries = kept.replace("\\\n", "").splitlines()
    assert {entry.partition("==")[0] for entry in entries} == {"numpy", "onnxruntime"}
    assert all("--hash=sha256:" in entry for entry in entries)
    assert set(entries) < set(lock.replace("\\\n", "").splitlines())


def test_arrays_keep_any_name(tmp_path):
    arrays = {"file": np.arange(3), "/head/out:0": np.float32(2) * np.ones(()), "é": np.zeros(0)}
    files.write_arrays(tmp_path / "arrays.npz", arrays)
    np.testing.assert_equal(dict(np.load(tmp_path / "arrays.npz")), arrays)


def every_script():
    """The script of each path, on each device, in each precision and from each kind of file."""
    case = samples.manifest().plan.cells[0].case
    saved = {"factory": {"has_nested_inputs": True}, "changed_inputs": ["x"]}
    for framework in map(CATALOG.framework, choice.ENGINES):
        for device, precisions in framework.precisions.items():
            for precision, inputs in itertools.product(precisions, ("resident", "host")):
                formats = {
                    "pytorch": ["torch_export", "torchscript", "torch_factory"],
                    "tensorflow": ["tflite" if precision == "int8" else "saved_model"],
                }.get(framework.name, [framework.name])
                for name, kind in itertools.product(framework.paths_for(precision), formats):
                    if device in (path := framework.paths[name]).devices:
                        variant = case.but(device=device, precision=precision, inputs=inputs)
                        facts = {"format": kind, "imports": [], "thinning": 3, "saved": saved}
                        yield script.script(framework, variant, path.settings, **facts)


def test_every_paths_script_is_short_and_defines_what_it_uses(tmp_path):
    scripts = set(every_script())
    assert any("torch.cuda.CUDAGraph()" in text for text in scripts)
    for number, text in enumerate(scripts):
        assert len(text.splitlines()) < 170
        assert "workloads" not in text
        (tmp_path / f"run{number}.py").write_text(text)
        members = [
            node
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.Attribute)
            and getattr(node.value, "id", "") in ("self", "model")
        ]
        for node in members:
            assert f"self.{node.attr} = " in text or f"def {node.attr}(" in text, text
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F", tmp_path]
    done = subprocess.run(lint, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("values", "passes"),
    [
        ([0.5, -0.25, -1e9, -1e9, -np.inf, 0], True),
        ([0.500001, -0.25, -1e9, -1e9, -np.inf, 1e-9], True),
        ([-0.5, 0.25, -1e9, -1e9, -np.inf, 0], False),
        ([0.5, np.nan, -1e9, -1e9, -np.inf, 0], False),
        ([0.5, -0.25, -1e9, -1e9, 0, 0], False),
    ],
)
def test_a_mask_hides_no_value_from_the_scripts_check(values, passes):
    functions = [n for n in ast.parse(next(every_script())).body if isinstance(n, ast.FunctionDef)]
    names = {"np": np}
    exec(compile(ast.Module(functions, []), "run.py", "exec"), names)
    expected = np.array([0.5, -0.25, -1e9, -1e9, -np.inf, 0])
    with np.errstate(invalid="ignore"):
        assert (names["difference"](np.array(values), expected) <= 1e-4) == passes
