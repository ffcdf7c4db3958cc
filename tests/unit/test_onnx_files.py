"""Reading a user's ONNX file, and planning its cases."""

import onnx
import pytest

from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work_values import axes, inputs
from orchestrator.plan import cells
from orchestrator.plan.support import file_precision, unsupported
from orchestrator.sources.onnx_file.source import SOURCE
from tests import onnx_models
from tests.onnx_models import FLOAT, model, node
from tests.unit.samples import host


def planned(file, **flags):
    asked = request.read({"model": str(file), "device": "cpu", "frameworks": "ort", **flags})
    return cells.plan(asked.options, asked.contenders, 1, asked.catalog), asked.catalog


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"sequence_length": "8,32"}, [(1, 8), (1, 32)]),
        ({"axes": "sequence_length=8,32", "batch": "4"}, [(4, 8), (4, 32)]),
        ({"axes": "N=2,16,sequence_length=8"}, [(2, 8), (16, 8)]),
        ({"axes": "batch=5", "sequence_length": "8"}, [(5, 8)]),
    ],
)
def test_axes_sweep_and_may_be_the_batch_or_the_sequence(tmp_path, flags, expected):
    file = onnx_models.two_by_two(tmp_path / "m.onnx", length="sequence_length")
    plan, catalog = planned(file, **flags)
    requests = [
        SOURCE.fixture_request(catalog.models["m.onnx"], heat.case, heat.case.axis_sizes)
        for heat in plan.heats
    ]
    assert [tuple(asked["shapes"]["tokens"]) for asked in requests] == expected
    assert [heat.case.batch for heat in plan.heats] == [batch for batch, _ in expected]


def test_a_sweep_past_the_limit_is_only_counted(tmp_path):
    sizes = ",".join(map(str, range(1, 2001)))
    with pytest.raises(UsageError, match="4,000,000 cells"):
        planned(onnx_models.two_by_two(tmp_path / "m.onnx"), axes=f"n={sizes},length={sizes}")


def test_one_size_stays_a_number_and_placements_take_any_case():
    assert axes("n=32,128,M=4") == {"m": 4, "n": [32, 128]}
    assert inputs("HOST,My Data.npz") == ["host", "My Data.npz"]
    with pytest.raises(UsageError, match="takes one file or folder"):
        inputs("a.npz,b.npz")


@pytest.mark.parametrize(
    ("form", "precision"),
    [("fp16", "fp16"), ("bf16", "bf16"), ("weights", None)]
    + [(form, "int8") for form in ("pairs", "operators", "dynamic")],
)
def test_a_file_is_labelled_by_what_it_computes_in(tmp_path, form, precision):
    file = onnx_models.dense(tmp_path / "m.onnx", form)
    assert file_precision(SOURCE.find(str(file))) == precision
    assert [heat.case.precision for heat in planned(file)[0].heats] == [precision or "fp32"]


def test_another_precision_than_the_files_is_unsupported(tmp_path):
    plan, catalog = planned(onnx_models.dense(tmp_path / "m.onnx", "fp16"), precision="fp32,fp16")
    other, own = (unsupported(cell, catalog, host()) for cell in plan.cells)
    assert "m.onnx is in fp16 already" in other
    assert own is None


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "pointer of Git LFS"),
        ("m.onnx", b"\xef\xbb\xbf\r\n<!DOCTYPE html>\r\n<html></html>", "it is a web page"),
        ("m.onnx", b"PK\x03\x04" + bytes(40), "it is a zip archive"),
        ("m.onnx", b"", "the file is empty"),
        ("weights.bin", b"version https://git-lfs.github.com/spec/v1\n", "weights.bin, is only a"),
        ("weights.bin", bytes(100), "weights.bin, is cut short: it has 100 of"),
    ],
)
def test_a_file_that_is_something_else_is_named_as_that(tmp_path, name, content, cause):
    file = onnx_models.two_by_two(tmp_path / "m.onnx")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        SOURCE.find(str(file))


def test_nodes_that_read_each_other_are_refused(tmp_path):
    made = model([node("Relu", ["x"], ["y"])], {"x": (FLOAT, [2])}, ["y"])
    made.graph.node.extend([node("Neg", ["p"], ["q"]), node("Neg", ["q"], ["p"])])
    onnx.save(made, tmp_path / "m.onnx")
    with pytest.raises(UsageError, match="in a circle"):
        SOURCE.find(str(tmp_path / "m.onnx"))
