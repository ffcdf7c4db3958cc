"""Run in ONNX Runtime's environment: saves those of ONNX's backend test models that it passes.

`python -m checks.onnx_backend.models FOLDER PATTERN [older]`
"""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper
from onnx.backend.test.loader import DATA_DIR, load_model_tests

from workloads.interchange import graphs, opsets

# ONNX Runtime implements no opset before this one.
_OLDEST_OPSET = 7
_Test = tuple[str, onnx.ModelProto, list[Any], list[Any]]


def _stored(file: Path, value: onnx.ValueInfoProto) -> Any:
    if value.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(file))


def _tests() -> Iterator[_Test]:
    """Every test that the package holds or generates. Those of the kind `real` are downloads."""
    for test in load_model_tests(kind="node"):
        assert test.model
        assert test.data_sets
        given, answers = test.data_sets[0]
        yield test.name, test.model, list(given), list(answers)
    for file in sorted(Path(DATA_DIR).glob("*/*/model.onnx")):
        model, data = onnx.load(file), file.with_name("test_data_set_0")
        inputs, outputs = (
            [_stored(data / f"{side}_{index}.pb", value) for index, value in enumerate(values)]
            for side, values in (("input", graphs.inputs(model)), ("output", model.graph.output))
        )
        yield file.parent.name, model, inputs, outputs
    for file in sorted(Path(DATA_DIR).glob("light/*.onnx")):
        model = onnx.load(file)
        shapes = [[a.dim_value for a in v.type.tensor_type.shape.dim] for v in graphs.inputs(model)]
        # These are the inputs that ONNX's own runner gives them.
        inputs = [
            np.arange(np.prod(s), dtype="f").reshape(s) / np.prod(s, dtype="f") for s in shapes
        ]
        expected = onnx.load_tensor(file.with_name(f"{file.stem}_output_0.pb"))
        yield file.stem, model, inputs, [expected]


def _plain(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def _outputs(model: onnx.ModelProto, inputs: list[Any]) -> list[Any]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    names = (value.name for value in graphs.inputs(model))
    return list(session.run(None, dict(zip(names, map(_plain, inputs), strict=True))))


def _agrees(found: Any, expected: Any) -> bool:
    if isinstance(expected, list | tuple):
        return len(found) == len(expected) and all(map(_agrees, found, map(_plain, expected)))
    if expected is None or expected.dtype.kind in "OUS":
        return bool(np.array_equal(found, expected))
    return found.shape == expected.shape and np.allclose(found, expected, 1e-3, 1e-7, True)


def _passes(model: onnx.ModelProto, inputs: list[Any], expected: list[Any]) -> bool:
    try:
        return _agrees(_outputs(model, inputs), expected)
    except Exception:  # ONNX Runtime's errors have no common class.
        return False


def _in_older_opsets(name: str, model: onnx.ModelProto) -> Iterator[tuple[str, onnx.ModelProto]]:
    """The same node under each earlier definition of its operator."""
    (node, *others), version = model.graph.node, opsets.version(model)
    with suppress(onnx.defs.SchemaError):
        while not others and version > _OLDEST_OPSET:
            version = onnx.defs.get_schema(node.op_type, version).since_version - 1
            if version >= _OLDEST_OPSET:
                older = onnx.ModelProto.FromString(model.SerializeToString())
                older.opset_import[0].version = version
                yield f"{name}_opset{version}", older


def main(folder: Path, pattern: str, older: bool) -> None:
    ort.set_default_logger_severity(4)
    warnings.simplefilter("ignore")
    tests = [test for test in _tests() if re.search(pattern, test[0])]
    for name, model, inputs, expected in tests:
        if not _passes(model, inputs, expected):
            continue
        if not older:
            onnx.save(model, folder / f"{name}.onnx")
            continue
        for older_name, older_model in _in_older_opsets(name, model):
            # The node may use what its operator did not have then. Its answer may rightly differ.
            with suppress(Exception):
                onnx.checker.check_model(older_model)
                _outputs(older_model, inputs)
                onnx.save(older_model, folder / f"{older_name}.onnx")
    print(f"ONNX {onnx.__version__} has {len(tests)} tests, for ONNX Runtime {ort.__version__}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], "older" in sys.argv[3:])
