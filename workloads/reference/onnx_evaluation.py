"""Runs an ONNX graph node by node, in float64 or in an emulated precision."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from workloads.harness.tensors import Array
from workloads.interchange import graphs
from workloads.reference import onnx_quantised, onnx_versions
from workloads.reference.arithmetic import EXACT, Arithmetic, EightBit, rounded
from workloads.reference.onnx_nodes import Nodes, Values, is_float, largest

_MATMUL_OPERATORS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# The position of the second factor in each operator that multiplies matrices or convolves.
_SECOND_FACTOR = dict.fromkeys((*_MATMUL_OPERATORS, "MatMulInteger", "ConvInteger"), 1)
_SECOND_FACTOR |= {"QLinearMatMul": 3, "QLinearConv": 3}
_RANDOM = (
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
)
# Floats that set sizes or thresholds. Engines keep them in the file's type in every precision.
_FLOAT_SETTINGS = {"Resize": (1, 2), "Upsample": (1,), "NonMaxSuppression": (3, 4)}
# Constants of up to this many values may be shapes.
_MOST_AXES = 8


def _weights_axis(node: onnx.NodeProto, weights: Array) -> int | None:
    if node.op_type == "MatMul":
        return 1 if weights.ndim == 2 else None
    return 0 if node.op_type == "Conv" or graphs.attributes(node).get("transB") else 1


def _flop(node: onnx.NodeProto, x: Array, weights: Array, result: Array) -> int:
    if "Conv" in node.op_type:
        positions = x if node.op_type == "ConvTranspose" else result
        return int(2 * positions.size * math.prod(weights.shape[1:]))
    return int(2 * result.size * x.shape[0 if graphs.attributes(node).get("transA") else -1])


def _weights(graph: onnx.GraphProto) -> Values:
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        values, indices = map(numpy_helper.to_array, (sparse.values, sparse.indices))
        dense = weights[sparse.values.name] = np.zeros(sparse.dims, values.dtype)
        np.put(
            dense,
            indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape),
            values,
        )
    return weights


def _in_arithmetic(value: Any, arithmetic: Arithmetic) -> Any:
    if not is_float(value):
        return value
    wide = np.asarray(value, np.float64 if arithmetic is EXACT else np.float32)
    return rounded(wide, arithmetic.stored) if arithmetic.stored else wide


def _may_be_random(node: onnx.NodeProto, given: Values) -> bool:
    if node.op_type == "Dropout" and any(node.input[2:]):
        return bool(given.get(node.input[2], True))
    return node.op_type in _RANDOM


class _Graph:
    """The main graph, or one branch of an If."""

    def __init__(
        self, graph: onnx.GraphProto, weights: Values, outer: Collection[str] = ()
    ) -> None:
        self.weights, self.nodes = weights, list(graph.node)
        self.outputs = [output.name for output in graph.output]
        self.reads = {id(node): set(graphs.reads(node)) for node in self.nodes}
        # The values that follow from weights and shapes alone, whatever the inputs hold.
        self.constants = {*outer, *weights}
        self.branches: dict[tuple[int, str], _Graph] = {}
        for node in self.nodes:
            if node.op_type == "If":
                for name, branch in graphs.attributes(node).items():
                    self.branches[id(node), name] = _Graph(branch, _weights(branch), self.constants)
            is_constant = self.reads[id(node)] <= self.constants and node.op_type not in _RANDOM
            if is_constant or node.op_type in ("Shape", "Size"):
                self.constants.update(node.output)

    def needed_for(self, wanted: Iterable[str], known: Collection[str]) -> list[onnx.NodeProto]:
        missing, needed = set(wanted).difference(known), []
        for node in reversed(self.nodes):
            if not missing.isdisjoint(node.output):
                needed.append(node)
                missing.update(name for name in self.reads[id(node)] if name not in known)
        return needed[::-1]


class Evaluation:
    def __init__(self, model: onnx.ModelProto) -> None:
        outline = onnx_versions.modernised(model)
        for graph in graphs.nested(outline.graph):
            for node in graph.node:
                # No two engines draw the same numbers from a seed, so it must not hide randomness.
                for seed in [given for given in node.attribute if given.name == "seed"]:
                    node.attribute.remove(seed)
        self._graph = _Graph(outline.graph, _weights(outline.graph) | _weights(model.graph))
        self._is_quantised = graphs.fixed_precision(model) == "int8"
        self._random = np.random.default_rng(0)
        self._nodes = Nodes(outline)
        self.compute = self._nodes.compute
        self.nodes, self.constants = self._graph.nodes, self._graph.constants
        # The FLOPs of the latest run, and the nodes in it that may have drawn random numbers.
        self.flop = 0.0
        self.random_nodes: list[onnx.NodeProto] = []

    @property
    def about(self) -> str:
        names = ", ".join(self._nodes.borrowed_operators)
        exceptions = [f"{names} from ONNX Runtime in fp32"] if names else []
        if narrow := ", ".join(sorted(self._nodes.narrow_operators)):
            exceptions.append(f"{narrow} in the file's own types")
        but = f", but for {' and '.join(exceptions)}" if exceptions else ""
        return f"the reference operators of ONNX {onnx.__version__}, in float64{but}"

    def run(
        self, inputs: Values, arithmetic: Arithmetic, wanted: Iterable[str] | None = None
    ) -> Values:
        """The graph's outputs, or else the tensors that `wanted` names."""
        self.flop, self.random_nodes = 0, []
        names = self._graph.outputs if wanted is None else list(wanted)
        results = self._walk(self._graph, inputs, arithmetic, names)
        return {name: _in_arithmetic(value, arithmetic) for name, value in results.items()}

    def _walk(
        self, graph: _Graph, inputs: Values, arithmetic: Arithmetic, wanted: list[str]
    ) -> Values:
        values = graph.weights | inputs
        nodes = graph.needed_for(wanted, values)
        last_reader = {name: node for node in nodes for name in graph.reads[id(node)]}
        # Results are brought into the arithmetic once, when they are made.
        converted: set[str] = set()
        for node in nodes:
            given = {name: values[name] for name in graph.reads[id(node)] if name in values}
            outputs = list(filter(None, node.output))
            is_constant = graph.constants.issuperset(outputs)
            if node.op_type == "If":
                branch = graph.branches[
                    id(node), "then_branch" if given[node.input[0]].item() else "else_branch"
                ]
                made = self._walk(branch, given, arithmetic, branch.outputs)
                results = [made[name] for name in branch.outputs]
            elif is_constant and largest(given) <= _MOST_AXES:
                # A size such as floor(10 * 0.7) depends on the type in which it is computed.
                results = self.compute(node, given)
            else:
                settings = _FLOAT_SETTINGS.get(node.op_type, ())
                as_they_are = {name for index, name in enumerate(node.input) if index in settings}
                for name in given.keys() - converted - as_they_are:
                    given[name] = _in_arithmetic(given[name], arithmetic)
                results = self._node(node, given, arithmetic, is_constant)
                results = [_in_arithmetic(result, arithmetic) for result in results]
                converted.update(outputs)
            values |= dict(zip(outputs, results, strict=True))
            for name in given.keys() - wanted:
                if last_reader[name] is node:
                    del values[name]
        return {name: values[name] for name in wanted}

    def _node(
        self, node: onnx.NodeProto, given: Values, arithmetic: Arithmetic, is_constant: bool
    ) -> list[Any]:
        self.random_nodes += [
            inner for inner in graphs.within(node) if _may_be_random(inner, given)
        ]
        first = given.get(node.input[0]) if node.input else None
        if node.op_type == "NonMaxSuppression":
            arithmetic.note_unordered()
        if node.op_type in ("NonZero", "Compress") and not is_constant:
            arithmetic.note_filter()
        selects = node.op_type == "TopK" or (
            node.op_type in ("ArgMax", "ArgMin") and is_float(first)
        )
        if selects and not is_constant:
            return self._selected(node, given, arithmetic)
        if self._is_quantised and isinstance(arithmetic, EightBit) and not is_constant:
            results = self.compute(node, onnx_quantised.noisy_operands(node, given, self._random))
            return onnx_quantised.noisy_results(node, results, self._random)
        if node.op_type not in _SECOND_FACTOR or node.domain:
            return self.compute(node, given)
        names = node.input[0], node.input[_SECOND_FACTOR[node.op_type]]
        x, y = (given[name] for name in names)
        if is_float(x):
            x, y = arithmetic.operands(node.output[0], x, y, _weights_axis(node, y))
        results = self.compute(node, given | dict(zip(names, (x, y), strict=True)))
        self.flop += _flop(node, x, y, results[0])
        return results

    def _selected(self, node: onnx.NodeProto, given: Values, arithmetic: Arithmetic) -> list[Any]:
        """Lets the arithmetic see the scores from which indices are chosen, to find the ties."""
        attributes, scores = graphs.attributes(node), given[node.input[0]]
        is_top_k, keeps_axis = node.op_type == "TopK", attributes.get("keepdims", 1)
        axis = attributes.get("axis", -1 if is_top_k else 0) % scores.ndim

        def choose(candidates: Array) -> Array:
            indices: Array = self.compute(node, given | {node.input[0]: candidates})[-1]
            return indices if keeps_axis else np.expand_dims(indices, axis)

        indices = arithmetic.select(scores, axis, choose, ordered=bool(attributes.get("sorted", 1)))
        if is_top_k:
            return [np.take_along_axis(scores, indices, axis), indices]
        return [indices if keeps_axis else indices.squeeze(axis)]
