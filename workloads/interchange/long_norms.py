"""Rewrites the instance norms of large volumes, so that engines keep the accuracy of fp32.

OpenVINO and ONNX Runtime add up a channel in a few running fp32 sums. Over 8 million voxels, one
norm then errs by 5e-3 in OpenVINO on one thread, and by 2e-4 in ONNX Runtime, so both would fail
the output check. Means that are taken slice by slice avoid that, for one more pass over the tensor.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from workloads.harness.adapter import Job
from workloads.interchange import graphs

# Up to this size, the engines' own norms err by about 1e-5 at most.
MOST_VOXELS = 2**15


def are_split_for(job: Job) -> bool:
    """A user's file is measured as it is, and in a lower precision other errors are larger."""
    return job.definition == "network" and job.device == "cpu" and job.precision.startswith("fp32")


def _in_stages(norm: onnx.NodeProto, sides: list[int], by_pooling: bool) -> list[onnx.NodeProto]:
    nodes: list[onnx.NodeProto] = []
    (x, gain, bias), (y,) = norm.input, norm.output

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{y}/{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(values: object, dtype: type = np.int64) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array(values, dtype)))

    def mean_of(values: str) -> str:
        if by_pooling:
            columns = add("AveragePool", values, kernel_shape=[1, sides[1], 1])
            partial = add("AveragePool", columns, kernel_shape=[1, 1, sides[2]])
        else:
            partial = add("ReduceMean", values, constant([3, 4]))
        return add("ReduceMean", partial, constant([2, 3, 4]))

    gain, bias = (add("Reshape", values, constant([1, -1, 1, 1, 1])) for values in (gain, bias))
    epsilon = constant(graphs.attributes(norm).get("epsilon", 1e-5), np.float32)
    mean = mean_of(x)
    variance = add("Sub", mean_of(add("Mul", x, x)), add("Mul", mean, mean))
    scale = add("Div", gain, add("Sqrt", add("Add", variance, epsilon)))
    shift = add("Sub", bias, add("Mul", mean, scale))
    add("Add", add("Mul", x, scale), shift)
    nodes[-1].output[0] = y
    return nodes


def split(model: onnx.ModelProto, by_pooling: bool) -> None:
    """Rewrites, in place, a model that lists its tensors' shapes and has opset 18 or later.

    A slice's mean is taken by pooling or by a reduction. OpenVINO needs pooling, as it would merge
    two reductions into one again, and ONNX Runtime's pooling is slow.
    """
    graph = model.graph
    sides = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim[2:]]
        for value in (*graph.input, *graph.value_info)
    }
    for index, node in reversed(list(enumerate(graph.node))):
        volume = sides.get(node.input[0], []) if node.op_type == "InstanceNormalization" else []
        if len(volume) == 3 and math.prod(volume) > MOST_VOXELS:
            steps = _in_stages(node, volume, by_pooling)
            del graph.node[index]
            for step in reversed(steps):
                graph.node.insert(index, step)
