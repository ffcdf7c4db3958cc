"""The parts of an ONNX graph, with those inside its branches and loop bodies."""

from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from typing import Any


def _inner_graphs(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _reads(node: Any) -> set[str]:
    inner = [other for graph in _inner_graphs(node) for other in graph.node]
    made_inside = {name for other in inner for name in other.output}
    return {*node.input, *(name for other in inner for name in _reads(other) - made_inside)}


def nodes(outer: Sequence[Any]) -> Iterator[Any]:
    """Each node after those that it contains or reads from. May raise graphlib's CycleError."""
    makers = {name: index for index, node in enumerate(outer) for name in node.output if name}
    earlier = {
        index: [makers[name] for name in _reads(node) if name in makers]
        for index, node in enumerate(outer)
    }
    for node in (outer[index] for index in TopologicalSorter(earlier).static_order()):
        for graph in _inner_graphs(node):
            yield from nodes(graph.node)
        yield node


def weights(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each tensor that the file stores, with the name under which nodes read it."""
    every_node = list(nodes(graph.node))
    for part in (graph, *(inner for node in every_node for inner in _inner_graphs(node))):
        yield from ((tensor.name, tensor) for tensor in part.initializer)
        yield from ((sparse.values.name, sparse.values) for sparse in part.sparse_initializer)
    for node in (node for node in every_node if node.op_type == "Constant"):
        yield from zip(node.output, (attribute.t for attribute in node.attribute), strict=False)
