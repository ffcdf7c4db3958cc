"""The parts of an ONNX graph, with those inside its branches and loop bodies."""

from collections.abc import Iterable, Iterator
from typing import Any


def _inner_graphs(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nodes(outer: Iterable[Any]) -> Iterator[Any]:
    """The nodes in running order. A node comes after those that it contains."""
    for node in outer:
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
