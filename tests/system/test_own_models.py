"""Models that the project does not ship, from ONNX files and from factories."""

import shutil

import pytest

from tests import onnx_models
from tests.helpers import ROOT, SHORTEST, replace_in


@pytest.mark.frameworks
def test_an_onnx_file_runs_in_the_engines_that_read_it(local):
    onnx_models.two_by_two(local.cwd / "My Model.onnx")
    flags = ("--model", "My Model.onnx", "--axes", "length=7", "--batch", "20")
    done = local("run", *flags, "--precision", "fp32,int8", *SHORTEST).ok()
    assert [(c["framework"], c["precision"], c["status"]) for c in done.cells] == [
        (name, precision, "ok")
        for precision in ("fp32", "int8")
        for name in ("onnxruntime", "openvino")
    ]
    cell = done.cells[0]
    assert (cell["model"], cell["axes"], cell["image_size"]) == ("My Model.onnx", "length=7", None)
    assert cell["flop_per_s"] / cell["throughput"]["median"] == pytest.approx(2 * 7 * 64 * 32)
    assert "Reference: the reference operators of ONNX" in done.markdown
    assert local("run", "--from", "latest", "--precision", "fp32").ok().statuses == ["ok"] * 2


@pytest.mark.frameworks
def test_a_file_in_fp16_or_int8_runs_only_as_it_is(local):
    onnx_models.dense(local.cwd / "half.onnx", "fp16")
    onnx_models.dense(local.cwd / "bytes.onnx", "operators")
    flags = ("--model", "half.onnx,bytes.onnx", "--frameworks", "ort:stock,ov:stock")
    done = local("run", *flags, "--axes", "rows=16", *SHORTEST).ok()
    assert [(cell["precision"], cell["batch"], cell["status"]) for cell in done.cells] == [
        (precision, 16, "ok") for precision in ("fp16", "int8") for _ in range(2)
    ]


@pytest.mark.frameworks
def test_an_operator_that_an_engine_lacks_is_named(local):
    onnx_models.single(local.cwd / "det.onnx", "Det")
    onnx_models.single(local.cwd / "odd.onnx", "Frobnicate", "org.example")
    done = local("run", "--model", "det.onnx,odd.onnx", "--frameworks", "ort,ov,tf", *SHORTEST).ok()
    assert done.statuses == ["ok", *["unsupported"] * 5]
    assert done.cells[0]["batch"] == 3
    assert "OpenVINO cannot convert the operator Det" in done.cells[1]["reason"]
    assert "these do: onnxruntime, openvino" in done.cells[2]["reason"]
    assert "the operator org.example.Frobnicate" in done.cells[3]["reason"]


@pytest.mark.frameworks
def test_a_factory_runs_in_pytorch_and_exported(local):
    shutil.copy(ROOT / "examples/models/tagger.py", local.cwd)
    flags = ("--model", "tagger.py:make", "--axes", "length=8", "--batch", "10")
    done = local("run", *flags, *SHORTEST).ok()
    assert {cell["framework"]: cell["status"] for cell in done.cells} == dict.fromkeys(
        ("onnxruntime", "openvino", "pytorch"), "ok"
    )
    assert "Reference: the module itself, eagerly" in done.markdown
    assert {path.name for path in local.cwd.iterdir()} == {"tagger.py", "results"}

    replace_in(local.cwd / "tagger.py", "states.mean(dim=1)", "states.cummax(dim=1).values")
    done = local("run", *flags, "--frameworks", "pytorch:eager,ort", *SHORTEST).ok()
    assert done.statuses == ["ok", "unsupported"]
    assert "cummax" in done.cells[1]["reason"]


@pytest.mark.frameworks
def test_a_factory_that_takes_the_batch_may_put_it_second(local):
    (local.cwd / "rnn.py").write_text(
        "import torch\ndef make(batch): return torch.nn.LSTM(8, 16), torch.randn(5, batch, 8)"
    )
    flags = ("--model", "rnn.py:make", "--frameworks", "pytorch:eager", "--batch", "3")
    (cell,) = local("run", *flags, *SHORTEST).ok().cells
    flop = cell["flop_per_s"] / cell["throughput"]["median"]
    assert flop == pytest.approx(2 * 5 * 4 * 16 * (8 + 16))


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def make():\n    raise ValueError('no luck')", "net.py, line 2: ValueError: no luck"),
        ("import absent", "--requirements"),
        ("def build(): pass", "it has no make. Name one of: build"),
        ("def make(): return 1", "Return the module and its example inputs"),
    ],
)
def test_a_faulty_factory_gets_one_message(local, source, message):
    (local.cwd / "net.py").write_text(source)
    done = local("run", "--model", "net.py:make", *SHORTEST)
    (error,) = [line for line in done.err.splitlines() if line.startswith("Error")]
    assert (done.code, done.out, done.results.exists()) == (2, "", False)
    assert f"cannot use {local.cwd}/net.py:make" in error
    assert message in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("cut.onnx", "cut.onnx: it is no whole ONNX model"),
        ("empty.onnx", "empty.onnx: it is no whole ONNX model"),
        ("alone/m.onnx", "its weights are in weights.bin, which is not beside it"),
        ("m.onnx", "--axes length=SIZE"),
        ("m.onnx --axes lenth=4", "Did you mean 'length'?"),
        ("m.onnx --axes n=4,length=4 --batch 2", "n is the batch of m.onnx, which --batch gives"),
        ("m.onnx --axes length=4 --sequence-length 8", "both give the size of length"),
        ("fixed.onnx --sequence-length 8", "takes no text of a variable length"),
        ("m.onnx --axes 4", "write NAME=SIZE"),
        ("fixed.onnx --batch 2", "its batch is fixed at 3"),
        ("fixed.onnx --image-size 4", "it takes no 4x4 images"),
        ("fixed.onnx --weights w.pt", "brings its own"),
        ("fixed.onnx --dataset cifar10", "Add --image-size"),
        ("m.onnx,other/m.onnx", "two models are called m.onnx"),
        ("net.py", "Write net.py:FUNCTION"),
    ],
)
def test_a_bad_model_is_refused_before_anything_is_built(cold, tmp_path, flags, message):
    whole = onnx_models.two_by_two(cold.cwd / "m.onnx").read_bytes()
    onnx_models.single(cold.cwd / "fixed.onnx", "Relu")
    for folder in ("alone", "other"):
        (cold.cwd / folder).mkdir()
    onnx_models.two_by_two(cold.cwd / "other/m.onnx")
    files = {"cut.onnx": whole[:100], "empty.onnx": b"", "alone/m.onnx": whole, "net.py": b"1/0"}
    for name, content in files.items():
        (cold.cwd / name).write_bytes(content)
    done = cold("run", "--runtime", "local", "--model", *flags.split())
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not (tmp_path / "fairlap/environments").exists()
