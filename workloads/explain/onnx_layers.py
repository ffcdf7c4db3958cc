"""Exposes the intermediate values of an ONNX graph, and computes them on ONNX's reference."""

import math
import re
import sys
from typing import Any

import numpy as np
import onnx

from workloads.explain import probe
from workloads.explain.probe import Layer, Request
from workloads.harness.adapter import Job
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors
from workloads.interchange import graphs
from workloads.reference.arithmetic import EXACT
from workloads.reference.onnx_evaluation import Evaluation

# PyTorch's exporter lists here the modules that a node comes from, and last the node's own name.
_SCOPES = "pkg.torch.onnx.name_scopes"
# The size that is assumed for a value whose shape is not known before it is computed.
_UNKNOWN_SIZE = 100_000


def _nodes_towards(graph: onnx.GraphProto, output: str, inputs: set[str]) -> list[onnx.NodeProto]:
    """The nodes on the way from the inputs to this output. An engine folds the others away."""
    needed, varying, nodes = {output}, set(inputs), []
    for node in reversed(graph.node):
        if needed & set(node.output):
            needed.update(graphs.reads(node))
    for node in graph.node:
        if needed & set(node.output) and varying & set(graphs.reads(node)):
            varying.update(node.output)
            nodes.append(node)
    return nodes


def _layer(node: onnx.NodeProto, value: str, known: onnx.ValueInfoProto | None) -> Layer:
    name = node.name or value
    description = f"{value}, which the {node.op_type} node {node.name}".rstrip() + " computes"
    scopes = next((entry.value for entry in node.metadata_props if entry.key == _SCOPES), "")
    # The user's module is the member `module` of Fairlap's wrapper.
    if modules := [scope for scope in re.findall(r"'([^']*)'", scopes)[:-1] if "." in scope]:
        name = modules[-1].removeprefix("module.")
        description += f" for the module's layer {name}"
    axes = known.type.tensor_type.shape.dim if known else []
    size = math.prod(axis.dim_value for axis in axes) if known else 0
    return Layer(value, description, name, node.op_type, size or _UNKNOWN_SIZE)


def _numbers(values: dict[str, Any]) -> Tensors:
    """Leaves out sequences and strings, which a worker cannot hand back."""
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
    }


def _reference(job: Job, request: Request) -> None:
    """Also writes the graph with the chosen values as further outputs, in the folder exposed/."""
    inferred = onnx.shape_inference.infer_shapes(onnx.load(job.onnx, load_external_data=False))
    types = {value.name: value for value in (*inferred.graph.value_info, *inferred.graph.output)}
    model, inputs = onnx.load(job.onnx), job.inputs(request.input)
    nodes = _nodes_towards(model.graph, request.output, set(inputs))
    used = {name for node in nodes for name in graphs.reads(node)} | {request.output}
    by_key = {
        name: _layer(node, name, types.get(name))
        for node in nodes
        for name in node.output
        if name in used
    }
    last, layers = by_key.pop(request.output, None), list(by_key.values())
    positions = probe.chosen(layers, request)
    keys, evaluation = [layers[position].key for position in positions], Evaluation(model)
    computed: dict[str, None] = {}

    def compute(arithmetic: Any) -> Tensors:
        values = _numbers(evaluation.run(inputs, arithmetic, keys)) if keys else {}
        computed.update(dict.fromkeys(values))
        return values

    probe.write_reference(request, layers, positions, compute, last)
    outputs = {output.name for output in model.graph.output}
    model.graph.output.extend(
        types.get(key) or onnx.ValueInfoProto(name=key) for key in computed if key not in outputs
    )
    (folder("out") / "exposed").mkdir()
    graphs.save(model, folder("out") / "exposed/model.onnx")


def _evaluate(job: Job, request: Request) -> None:
    evaluation = Evaluation(onnx.load(job.onnx))
    probe.write_values(lambda inputs: _numbers(evaluation.run(inputs, EXACT)), job)


if __name__ == "__main__":
    sys.exit(probe.serve({"reference": _reference, "evaluate": _evaluate}))
