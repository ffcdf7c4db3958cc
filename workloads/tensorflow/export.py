"""Writes the user's Keras model or SavedModel as ONNX, by tf2onnx, which Keras itself uses."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError

# The newest opset that tf2onnx 1.17 supports.
_OPSET = 18


def _nodes(graph: Any) -> Iterator[Any]:
    """The graph's nodes, with those of its branches and loop bodies."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _refuse_unconverted(model: Any) -> None:
    """tf2onnx only logs an operator that it cannot convert, and leaves it in the graph."""
    import onnx

    left = {n.op_type for n in _nodes(model.graph) if not onnx.defs.has(n.op_type, n.domain)}
    if left:
        raise UnsupportedError(
            f"tf2onnx cannot convert the operator {', '.join(sorted(left))} to ONNX"
        )
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        reason = program.one_line(str(error))
        raise UnsupportedError(f"tf2onnx wrote a graph that is not valid ONNX: {reason}") from error


def _rename(model: Any, inputs: Sequence[str]) -> None:
    """Gives the inputs the fixture's names, which TensorFlow need not allow for its own nodes."""
    names = {value.name: name for value, name in zip(model.graph.input, inputs, strict=True)}
    for value in model.graph.input:
        value.name = names[value.name]
    for node in _nodes(model.graph):
        node.input[:] = [names.get(name, name) for name in node.input]


def _convert_erfc(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """Writes erfc(x) as 1 - erf(x). TensorFlow's GELU uses it, and tf2onnx has no rule for it."""
    from tf2onnx import utils

    dtype = utils.map_onnx_to_numpy_type(graph.get_dtype(node.output[0]))
    one = graph.make_const(utils.make_name(name), np.ones((), dtype))
    erf = graph.make_node("Erf", [node.input[0]])
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _export(job: Job, out: Path) -> None:
    import tensorflow as tf
    import tf2onnx

    from workloads.interchange import graphs
    from workloads.tensorflow import user_models

    model = user_models.load(user_models.loading_of_fixture())
    inputs = job.inputs("a")
    specs = [
        tf.TensorSpec(values.shape, values.dtype, f"fairlap_input_{index}")
        for index, values in enumerate(inputs.values())
    ]
    function = tf.function(lambda *given: model(dict(zip(inputs, given, strict=True))))
    # Keras wraps a grouped convolution in a function for XLA, which tf2onnx cannot look into. With
    # this setting, the functions that the model calls are traced as part of it.
    tf.config.run_functions_eagerly(True)
    try:
        converted, _ = tf2onnx.convert.from_function(
            function, specs, opset=_OPSET, custom_op_handlers={"Erfc": (_convert_erfc, [])}
        )
    except Exception as error:
        if program.is_out_of_memory(error):
            raise
        reason = program.described(error)
        raise UnsupportedError(f"tf2onnx cannot convert the model to ONNX: {reason}") from error
    _refuse_unconverted(converted)
    _rename(converted, list(inputs))
    graphs.save(converted, out / "model.onnx")


if __name__ == "__main__":
    sys.exit(program.convert(_export))
