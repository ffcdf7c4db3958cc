"""Makes a fixture of the user's ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from workloads.harness.channel import folder
from workloads.harness.tensors import Array, Tensors
from workloads.interchange import graphs, work
from workloads.reference import images
from workloads.reference.arithmetic import EMULATED, Arithmetic
from workloads.reference.onnx_evaluation import Evaluation
from workloads.reference.subject import RefusalError, Request, Subject, photos_for

# Operators that hand their first input's values on.
_PASSING = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Slice")


def _fix_shapes(model: onnx.ModelProto, sizes: dict[str, list[int]]) -> None:
    """Fixes the dynamic axes, so that every framework compiles for the shape that is timed."""
    for given in graphs.inputs(model):
        for axis, size in zip(given.type.tensor_type.shape.dim, sizes[given.name], strict=True):
            axis.dim_value = size
    del model.graph.value_info[:]


def _table_rows(graph: onnx.GraphProto, name: str) -> int | None:
    """The fewest rows among the tables that an integer input indexes."""
    tables = {tensor.name: tensor.dims for tensor in graph.initializer}
    names, row_counts = {name}, []
    for node in graph.node:
        if node.op_type in _PASSING and node.input[0] in names:
            names.add(node.output[0])
        elif node.op_type == "Gather" and node.input[1] in names and node.input[0] in tables:
            row_counts.append(tables[node.input[0]][graphs.attributes(node).get("axis", 0)])
    return min(row_counts, default=None)


class OnnxFile(Subject):
    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        self._request, self._source = request, source
        try:
            self._model = onnx.load(folder("model") / (request.file or ""), format="protobuf")
            self._evaluation = Evaluation(self._model)
        except (ValueError, onnx.checker.ValidationError) as error:
            raise RefusalError("its weights are cut short or damaged. Export it again") from error
        _fix_shapes(self._model, request.shapes)
        graphs.save(self._model, shared / "model.onnx")

    def _drawn(self, given: onnx.ValueInfoProto, random: np.random.Generator) -> Array:
        dtype = helper.tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type)
        shape = self._request.shapes[given.name]
        if dtype.kind == "f":
            return np.asarray(random.standard_normal(shape), dtype)
        if "mask" in given.name.lower() and shape:
            lengths = random.integers((shape[-1] + 1) // 2, shape[-1] + 1, [*shape[:-1], 1])
            return np.asarray(np.arange(shape[-1]) < lengths, dtype)
        # A tensor of bytes that indexes nothing is taken for pixels.
        count = _table_rows(self._model.graph, given.name) or (256 if dtype == np.uint8 else 2)
        return np.asarray(random.integers(0, count, shape), dtype)

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        random, given = images.stream(which, self._request.seed), graphs.inputs(self._model)
        seeded = [
            {value.name: self._drawn(value, random) for value in given} for _ in range(batches)
        ]
        return photos_for(seeded[0], which, batches, self._request, self._source) or seeded

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        outputs = self._evaluation.run(inputs, arithmetic)
        # Only a run shows which operators have to be computed by ONNX Runtime.
        self.about = self._evaluation.about
        if odd := [
            n for n, values in outputs.items() if np.asarray(values).dtype.kind not in "fiub"
        ]:
            raise RefusalError(
                f"its output {odd[0]} is no tensor of numbers. Export it without that output"
            )
        return {name: np.asarray(values, np.float64) for name, values in outputs.items()}

    def flop(self, inputs: Tensors) -> float:
        if any(n.op_type in work.UNCOUNTED or n.domain for n in self._model.graph.node):
            return 0
        self._evaluation.run(inputs, EMULATED["fp32"])
        return self._evaluation.flop
