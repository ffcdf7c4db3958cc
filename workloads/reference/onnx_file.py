"""Makes a fixture of the user's ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors
from workloads.interchange import graphs, work
from workloads.reference import images
from workloads.reference.arithmetic import EMULATED, Arithmetic
from workloads.reference.onnx_evaluation import Evaluation
from workloads.reference.onnx_inputs import WAYS, Inputs
from workloads.reference.subject import RefusalError, Request, Subject, photos_for

# A few random bits can come out the same twice, so a graph with random nodes is run this often.
_REPEATS = 8


def _fix_shapes(model: onnx.ModelProto, sizes: dict[str, list[int]]) -> None:
    """Fixes the dynamic axes, so that every framework compiles for the shape that is timed."""
    for given in graphs.inputs(model):
        for axis, size in zip(given.type.tensor_type.shape.dim, sizes[given.name], strict=True):
            axis.dim_value = size
    del model.graph.value_info[:]


def _forget_output_sizes(model: onnx.ModelProto) -> None:
    for output in model.graph.output:
        for axis in output.type.tensor_type.shape.dim:
            axis.Clear()


def _pass_bf16_as_fp32(graph: onnx.GraphProto) -> None:
    """Casts inputs and outputs of bf16 in the graph, since NumPy, and so a worker, has no bf16."""
    inputs, outputs = (
        [value for value in side if value.type.tensor_type.elem_type == TensorProto.BFLOAT16]
        for side in (graph.input, graph.output)
    )
    inner = {value.name: f"{value.name}/bf16" for value in (*inputs, *outputs)}
    for node in (node for part in graphs.nested(graph) for node in part.node if inner):
        for names in (node.input, node.output):
            names[:] = [inner.get(name, name) for name in names]
    for value in inputs:
        cast = helper.make_node("Cast", [value.name], [inner[value.name]], to=TensorProto.BFLOAT16)
        graph.node.insert(0, cast)
    for value in outputs:
        graph.node.append(
            helper.make_node("Cast", [inner[value.name]], [value.name], to=TensorProto.FLOAT)
        )
    for value in (*inputs, *outputs):
        value.type.tensor_type.elem_type = TensorProto.FLOAT


def _randomness_refusal(node: onnx.NodeProto) -> RefusalError:
    named = f"{node.op_type} node {node.name or node.output[0]}"
    if node.op_type == "Dropout":
        cause, remedy = "is in training mode", "Export the model in evaluation mode"
    else:
        cause, remedy = "draws random numbers", "Export it with those numbers as an input"
    return RefusalError(
        f"the model is random: its {named} {cause}, so no engine's output can be checked. {remedy}"
    )


class OnnxFile(Subject):
    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        self._request, self._source = request, source
        self.computes_in = request.loading.get("computes_in")
        try:
            model = onnx.load(folder("model") / (request.file or ""), format="protobuf")
            graphs.unlist_weights(model)
            graphs.sort_nodes(model)
            graphs.note_fixed_precision(model, self.computes_in)
            _pass_bf16_as_fp32(model.graph)
            self._evaluation = Evaluation(model)
        except (ValueError, onnx.checker.ValidationError) as error:
            raise RefusalError("its weights are cut short or damaged. Export it again") from error
        self._inputs = Inputs(model, request.shapes, self._evaluation)
        _fix_shapes(model, request.shapes)
        if self._inputs.have_settings:
            _forget_output_sizes(model)
        graphs.save(model, shared / "model.onnx")
        self._way = 0
        # None until a run has met a node that may draw random numbers.
        self._is_random: bool | None = None

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        random = images.stream(which, self._request.seed + self._way)
        seeded = [self._inputs.drawn(WAYS[self._way], random) for _ in range(batches)]
        return photos_for(seeded[0], which, batches, self._request, self._source) or seeded

    def try_other_inputs(self) -> bool:
        if self._is_random or self._way + 1 == len(WAYS):
            self._way, self.notes = 0, []
            return False
        self._way += 1
        self.notes = [
            f"the usual random inputs do not suit this model, so it got {WAYS[self._way].about}; "
            "--inputs gives it real ones"
        ]
        return True

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        outputs = self._evaluation.run(inputs, arithmetic)
        # Only a run shows which operators have to be computed by ONNX Runtime.
        self.about = self._evaluation.about
        for name, values in outputs.items():
            if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiub":
                raise RefusalError(
                    f"its output {name} is no tensor of numbers. Export it without that output"
                )
        if self._evaluation.random_nodes and self._is_random is not False:
            self._refuse_if_random(inputs)
        # An output may be one of the graph's own constants, or an input.
        return {name: values.copy() for name, values in outputs.items()}

    def _refuse_if_random(self, inputs: Tensors) -> None:
        """Random numbers do no harm where they are not used, as when their scale is zero."""
        first = self._evaluation.run(inputs, EMULATED["fp32"])
        for _ in range(_REPEATS):
            again = self._evaluation.run(inputs, EMULATED["fp32"])
            if not all(np.array_equal(again[n], v, equal_nan=True) for n, v in first.items()):
                self._is_random = True
                raise _randomness_refusal(self._evaluation.random_nodes[0])
        self._is_random = False

    def flop(self, inputs: Tensors) -> float:
        if any(node.op_type in work.UNCOUNTED or node.domain for node in self._evaluation.nodes):
            return 0
        self._evaluation.run(inputs, EMULATED["fp32"])
        return self._evaluation.flop
