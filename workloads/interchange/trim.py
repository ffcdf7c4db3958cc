"""Removes from an ONNX graph's kernels the taps that meet only padding. See models/rewrites.py."""

from collections import Counter
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from workloads.harness.adapter import Job
from workloads.interchange import graphs, tables, work
from workloads.models.rewrites import live_taps


def _trim_node(node: onnx.NodeProto, shape: list[int], weights: onnx.TensorProto) -> int:
    given, count = graphs.attributes(node), len(shape) - 2
    if given.get("auto_pad", b"NOTSET") != b"NOTSET" or set(given.get("dilations", [])) - {1}:
        return 0
    strides, pads = given.get("strides", [1] * count), given.get("pads", [0] * 2 * count)
    axes = zip(shape[2:], weights.dims[2:], strides, pads[:count], pads[count:], strict=True)
    taps = [live for axis in axes if (live := live_taps(*axis))]
    if len(taps) < count:
        return 0
    whole: Any = numpy_helper.to_array(weights)
    kept = whole[(..., *taps)]
    weights.CopyFrom(numpy_helper.from_array(kept, weights.name))
    del node.attribute[:]
    node.attribute.append(helper.make_attribute("group", given.get("group", 1)))
    return int(2 * shape[0] * (whole.size - kept.size))


def trim(model: onnx.ModelProto, shapes: dict[str, list[int]]) -> int:
    """Trims the model in place, and returns the FLOPs that this saves in one pass."""
    graph = model.graph
    uses = Counter(name for node in graph.node for name in graphs.reads(node))
    uses.update(value.name for value in (*graph.input, *graph.output))
    weights = {tensor.name: tensor for tensor in graph.initializer if uses[tensor.name] == 1}
    saved = sum(
        _trim_node(node, shapes[node.input[0]], weights[node.input[1]])
        for node in graph.node
        if node.op_type == "Conv" and node.input[0] in shapes and node.input[1] in weights
    )
    kept = [value for value in graph.value_info if value.name not in weights]
    del graph.value_info[:]
    graph.value_info.extend(kept)
    return saved


def _shapes(file: Path) -> dict[str, list[int]]:
    graph = onnx.shape_inference.infer_shapes(onnx.load(file, load_external_data=False)).graph
    shapes = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    return {name: shape for name, shape in shapes.items() if shape and all(shape)}


def loaded(job: Job, out: Path) -> onnx.ModelProto:
    """Loads the job's model for a converter, trimmed if its path says so.

    The FLOPs that remain are noted in the folder `out`. Before the converter saves the model, it
    must call `tables.restore`.
    """
    model = tables.load_without_tables(job.onnx)
    saved = trim(model, _shapes(job.onnx)) if job.settings.get("trim") else 0
    work.note(out, job.flop - saved)
    return model
