"""Runs both passes of a Keras model one operator at a time, in float64 or an emulated precision."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from workloads.harness.tensors import Tensors
from workloads.reference.arithmetic import Arithmetic, rounded
from workloads.reference.tensorflow_graph import Body, Evaluation, Graph

# The convolutions that only a backward pass has, each with the positions of its two operands.
# The second is the gradient of the layer's output.
_BACKWARD_PRODUCTS = {
    "Conv2DBackpropFilter": (0, 2),
    "Conv3DBackpropFilterV2": (0, 2),
    "DepthwiseConv2dNativeBackpropFilter": (0, 2),
    "DepthwiseConv2dNativeBackpropInput": (1, 2),
}
_SMALL_TYPES = {tf.float16.as_datatype_enum: "fp16", tf.bfloat16.as_datatype_enum: "bf16"}


class _StepEvaluation(Evaluation):
    """Rounds a result only where the graph itself has a 16-bit type.

    Mixed precision keeps norms, the loss and the weights' gradients in fp32, and a graph that was
    traced under that policy shows exactly where.
    """

    def _node(self, body: Body, node: Any, inputs: list[Any]) -> list[Any]:
        if node.op in _BACKWARD_PRODUCTS:
            results = self._backward_product(node, inputs)
        else:
            results = super()._node(body, node, inputs)
        typed = "DstT" if "DstT" in node.attr else "T"
        kind = _SMALL_TYPES.get(node.attr[typed].type) if typed in node.attr else None
        return [
            tf.constant(rounded(np.asarray(y), kind)) if kind and y.dtype == tf.float32 else y
            for y in results
        ]

    def _backward_product(self, node: Any, inputs: list[Any]) -> list[Any]:
        for position in _BACKWARD_PRODUCTS[node.op]:
            if kind := self._arithmetic.operand:
                inputs[position] = tf.constant(rounded(np.asarray(inputs[position]), kind))
        results = self._operator(node, inputs)
        kernel = results[0].shape if "Filter" in node.op else inputs[1].shape
        summed = kernel[:2] if node.op.startswith("Depthwise") else kernel[:-1]
        self.flop += 2 * math.prod(inputs[2].shape) * math.prod(summed)
        return results


@dataclass(frozen=True)
class Step:
    loss: float
    # Those of the scaled loss. A weight that the loss does not use is left out.
    gradients: Tensors
    # The weights that are not trained, as the step leaves them.
    state: Tensors
    flop: float = 0
    # The operators that ran in fp32 in a float64 pass.
    in_fp32: frozenset[str] = frozenset()


class StepGraph:
    """A step as a function of the weights and the inputs, for inputs of one shape."""

    def __init__(
        self,
        loss_of: Callable[[Mapping[str, Any]], Any],
        variables: Mapping[str, Any],
        like: Tensors,
        loss_scale: float,
    ) -> None:
        self._variables, self._inputs = variables, list(like)
        self._untrained = [name for name, variable in variables.items() if not variable.trainable]
        self._used: list[str] = []

        def step(*arguments: Any) -> list[Any]:
            weights = dict(zip(variables, arguments, strict=False))
            trained = {n: weight for n, weight in weights.items() if variables[n].trainable}
            mapping = [(variables[name], weight) for name, weight in weights.items()]
            with tf.GradientTape() as tape:
                tape.watch(trained)
                with keras.StatelessScope(mapping, collect_losses=True) as scope:
                    loss = loss_of(dict(zip(like, arguments[len(weights) :], strict=True)))
                scaled = loss * loss_scale
            gradients = tape.gradient(scaled, trained)
            self._used = [name for name in trained if gradients[name] is not None]
            return [
                loss,
                *(tf.convert_to_tensor(gradients[name]) for name in self._used),
                *(scope.get_current_value(variables[name]) for name in self._untrained),
            ]

        specs = [tf.TensorSpec(x.shape, x.dtype) for x in (*variables.values(), *like.values())]
        self._traced = tf.function(step, autograph=False).get_concrete_function(*specs)
        self._graph = Graph(self._traced)

    def run(self, weights: Tensors, inputs: Tensors, arithmetic: Arithmetic) -> Step:
        """`weights` has the untrained ones too."""
        evaluation = _StepEvaluation(self._graph, arithmetic)
        given = [*(weights[n] for n in self._variables), *(inputs[n] for n in self._inputs)]
        loss, *others = map(np.array, evaluation.run([*given, *self._traced.captured_inputs]))
        return Step(
            float(loss),
            dict(zip(self._used, others, strict=False)),
            dict(zip(self._untrained, others[len(self._used) :], strict=True)),
            evaluation.flop,
            frozenset(evaluation.in_fp32),
        )
