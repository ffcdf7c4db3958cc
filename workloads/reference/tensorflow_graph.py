"""Runs a frozen TensorFlow graph one operator at a time, in float64 or in an emulated precision.

TensorFlow's own kernels do the computing. Going through the graph by hand lets a SavedModel, whose
types are fixed, run in another type, and lets the operands of each product be rounded.
"""

import graphlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute

from workloads.harness.tensors import Array
from workloads.reference.arithmetic import EXACT, LARGEST, Arithmetic, rounded

# The matrix multiplications and convolutions, each with the output axis of its weights.
PRODUCTS = {
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"), -1),
    **dict.fromkeys(("Conv2D", "Conv3D"), -1),
    **dict.fromkeys(("DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3DBackpropInputV2"), -2),
}
# Operators that hand values on without computing with them.
PASSING = {
    *("Cast", "Identity", "IdentityN", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Tile"),
    *("StridedSlice", "Slice", "Split", "SplitV", "Unpack", "Pack", "ConcatV2", "SelectV2"),
}
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_LOOPS = ("While", "StatelessWhile")
_SELECTIONS = ("ArgMax", "ArgMin", "TopKV2")
_BRANCHES = ("If", "StatelessIf")


@cache
def _definition(operator: str) -> Any:
    return tf.Graph().op_def_for_type(operator)


def _count(argument: Any, node: Any) -> int:
    """The number of tensors in one of a node's results."""
    if argument.number_attr:
        return int(node.attr[argument.number_attr].i)
    return len(node.attr[argument.type_list_attr].list.type) if argument.type_list_attr else 1


def _attribute(value: Any, floats: tf.DType) -> Any:
    """An attribute as `execute` takes it. Floating types become `floats`."""
    kind = value.WhichOneof("value")
    is_list = kind == "list"
    if is_list:
        kind = next((field.name for field, _ in value.list.ListFields()), "i")
    items = list(getattr(value.list, kind)) if is_list else [getattr(value, kind)]
    if kind == "type":
        items = [floats.as_datatype_enum if tf.as_dtype(t).is_floating else t for t in items]
    elif kind == "shape":
        items = [execute.make_shape(tf.TensorShape(shape), "shape") for shape in items]
    return items if is_list else items[0]


def _cast(tensors: Sequence[Any], floats: tf.DType) -> list[Any]:
    return [tf.cast(t, floats) if t.dtype.is_floating else t for t in tensors]


def _kernel(node: Any, inputs: Sequence[Any], floats: tf.DType) -> list[Any]:
    """Runs one operator, with every floating input and result in the type `floats`."""
    definition = _definition(node.op)
    names = [attribute.name for attribute in definition.attr if attribute.name in node.attr]
    attributes = tuple(x for name in names for x in (name, _attribute(node.attr[name], floats)))
    count = sum(_count(result, node) for result in definition.output_arg)
    # This is what every function of tf.raw_ops calls. Those functions would not do, since they
    # rename some of the arguments that a graph holds.
    results = execute.execute(
        node.op.encode(), count, _cast(inputs, floats), attributes, context.context()
    )
    return list(results or [])


def _flop(node: Any, x: Any, y: Any, result: Any) -> int:
    """Twice the multiplications of one product. `x` holds its data and `y` its weights."""
    if "Backprop" in node.op:
        return 2 * math.prod(x.shape) * math.prod(y.shape[:-1])
    if node.op == "Einsum":
        operands, _, kept = node.attr["equation"].s.decode().partition("->")
        sizes: dict[str, int] = {}
        for labels, operand in zip(operands.split(","), (x, y), strict=True):
            before, _, after = labels.partition("...")
            sizes |= dict(zip(before, operand.shape, strict=False))
            sizes |= dict(zip(after[::-1], operand.shape[::-1], strict=False))
        summed = [size for label, size in sizes.items() if label not in kept]
    elif "MatMul" in node.op:
        is_transposed = any(node.attr[n].b for n in ("transpose_a", "adj_x") if n in node.attr)
        summed = [x.shape[-2 if is_transposed else -1]]
    else:
        summed = y.shape[:2] if node.op.startswith("Depthwise") else y.shape[:-1]
    return 2 * math.prod(result.shape) * math.prod(summed)


def node_of(reference: str) -> str:
    """The node that a reference such as dense/MatMul:0 names."""
    return reference.partition(":")[0]


def data_inputs(node: Any) -> list[str]:
    return [reference for reference in node.input if not reference.startswith("^")]


@dataclass(frozen=True)
class Body:
    """The main graph, or a function that it calls."""

    name: str
    nodes: Mapping[str, Any]
    arguments: Sequence[str]
    results: Sequence[str]

    @cached_property
    def order(self) -> list[Any]:
        """The nodes that the results need, each after its inputs."""
        needs: dict[str, list[str]] = {}
        pending = list(map(node_of, self.results))
        while pending:
            if (name := pending.pop()) not in needs and name not in self.arguments:
                needs[name] = [node_of(reference) for reference in data_inputs(self.nodes[name])]
                pending += needs[name]
        ordered = graphlib.TopologicalSorter(needs).static_order()
        return [self.nodes[name] for name in ordered if name in needs]

    @cached_property
    def constants(self) -> set[str]:
        """The nodes that depend on no argument, such as weights."""
        names: set[str] = set()
        for node in self.order:
            if all(node_of(reference) in names for reference in data_inputs(node)):
                names.add(node.name)
        return names

    def index(self, reference: str) -> int:
        """Which of its node's results a reference means. In a function it is NODE:RESULT:N."""
        name, *rest = reference.split(":")
        if len(rest) < 2:
            return int(rest[0]) if rest else 0
        node, index = self.nodes[name], int(rest[1])
        for result in _definition(node.op).output_arg:
            if result.name == rest[0]:
                break
            index += _count(result, node)
        return index


class Graph:
    def __init__(self, frozen: Any) -> None:
        definition = frozen.graph.as_graph_def()
        self.main = Body(
            "",
            {node.name: node for node in definition.node},
            [node_of(tensor.name) for tensor in frozen.inputs],
            [tensor.name for tensor in frozen.outputs],
        )
        self.functions = {
            function.signature.name: Body(
                function.signature.name,
                {node.name: node for node in function.node_def},
                [argument.name for argument in function.signature.input_arg],
                [function.ret[result.name] for result in function.signature.output_arg],
            )
            for function in definition.library.function
        }

    def product_types(self) -> Iterator[tf.DType]:
        """The type in which the graph itself computes each of its products."""
        for body in (self.main, *self.functions.values()):
            for node in body.nodes.values():
                if node.op in PRODUCTS:
                    yield tf.as_dtype(node.attr["T" if "T" in node.attr else "Tout"].type)


class Evaluation:
    """One pass over a graph."""

    def __init__(self, graph: Graph, arithmetic: Arithmetic) -> None:
        self._graph = graph
        self._arithmetic = arithmetic
        self._floats = tf.float64 if arithmetic is EXACT else tf.float32
        self.flop = 0
        # The operators that ran in fp32 in a float64 pass, since they have no other kernel.
        self.in_fp32: set[str] = set()

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        return self._body(self._graph.main, _cast(list(map(tf.constant, inputs)), self._floats))

    def _body(self, body: Body, arguments: Sequence[Any]) -> list[Any]:
        values = {name: [value] for name, value in zip(body.arguments, arguments, strict=True)}
        references = [*body.results, *(r for node in body.order for r in data_inputs(node))]
        readers = Counter(map(node_of, references))

        def take(reference: str) -> Any:
            """Reads a value, and frees it after its last reader."""
            name = node_of(reference)
            value = values[name][body.index(reference)]
            readers[name] -= 1
            if not readers[name]:
                del values[name]
            return value

        for node in body.order:
            values[node.name] = self._node(body, node, list(map(take, data_inputs(node))))
        return list(map(take, body.results))

    def _call(self, node: Any, attribute: str, arguments: Sequence[Any]) -> list[Any]:
        return self._body(self._graph.functions[node.attr[attribute].func.name], arguments)

    def _node(self, body: Body, node: Any, inputs: list[Any]) -> list[Any]:
        if node.op == "Const":
            return [self._constant(tf.make_ndarray(node.attr["value"].tensor))]
        if node.op in _CALLS:
            return self._call(node, "f", inputs)
        if node.op in _BRANCHES:
            return self._call(node, "then_branch" if inputs[0] else "else_branch", inputs[1:])
        if node.op in _LOOPS:
            while self._call(node, "cond", inputs)[0]:
                inputs = self._call(node, "body", inputs)
            return inputs
        if node.op in _SELECTIONS:
            return self._selection(node, inputs)
        if "NonMaxSuppression" in node.op:
            self._arithmetic.note_unordered()
        is_product = node.op in PRODUCTS and len(inputs) > 1 and inputs[1].dtype.is_floating
        results = self._product(body, node, inputs) if is_product else self._operator(node, inputs)
        return results if node.op in PASSING else list(map(self._stored, results))

    def _constant(self, values: Any) -> Any:
        (tensor,) = _cast([tf.constant(values)], self._floats)
        if (kind := self._arithmetic.stored) and tensor.dtype.is_floating:
            # Keras masks with -1e9, and with a number that fits where it runs in a smaller type.
            limited = tf.clip_by_value(tensor, -LARGEST[kind], LARGEST[kind])
            tensor = tf.where(tf.math.is_inf(tensor), tensor, limited)
        return self._stored(tensor)

    def _stored(self, tensor: Any) -> Any:
        if not (self._arithmetic.stored and tensor.dtype.is_floating):
            return tensor
        return tf.constant(rounded(np.asarray(tensor), self._arithmetic.stored))

    def _operator(self, node: Any, inputs: list[Any]) -> list[Any]:
        try:
            return _cast(_kernel(node, inputs, self._floats), self._floats)
        except tf.errors.OpError:
            # Some operators have no kernel for float64.
            if self._floats == tf.float32:
                raise
        self.in_fp32.add(node.op)
        return _cast(_kernel(node, inputs, tf.float32), self._floats)

    def _selection(self, node: Any, inputs: list[Any]) -> list[Any]:
        """Lets the arithmetic see the scores that are ranked, so that ties can be found."""
        scores, argument = inputs
        is_top_k = node.op == "TopKV2"
        axis = -1 if is_top_k else int(argument)

        def choose(ranked: Array) -> Array:
            chosen = np.array(self._operator(node, [tf.constant(ranked), argument])[-1])
            return chosen if is_top_k else np.expand_dims(chosen, axis)

        indices = tf.constant(self._arithmetic.select(np.array(scores), axis, choose))
        if is_top_k:
            return [tf.gather(scores, indices, axis=-1, batch_dims=scores.ndim - 1), indices]
        return [tf.squeeze(indices, axis)]

    def _product(self, body: Body, node: Any, inputs: list[Any]) -> list[Any]:
        # A transposed convolution takes the result's shape, the weights and then the data.
        data = 2 if "Backprop" in node.op else 0
        if self._arithmetic is not EXACT:
            x, y = np.asarray(inputs[data]), np.asarray(inputs[1])
            has_weights = node_of(node.input[1]) in body.constants
            is_transposed = any(node.attr[n].b for n in ("transpose_b", "adj_y") if n in node.attr)
            axis = (-2 if is_transposed else PRODUCTS[node.op]) % y.ndim if has_weights else None
            operands = self._arithmetic.operands((body.name, node.name), x, y, axis)
            inputs[data], inputs[1] = map(tf.constant, operands)
        results = self._operator(node, inputs)
        self.flop += _flop(node, inputs[data], inputs[1], results[0])
        return results
