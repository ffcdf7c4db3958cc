"""Brings a graph into a form that ONNX's reference computes correctly.

The reference has one implementation of most operators, which follows their latest definition. On an
older graph it therefore gives wrong answers without any error.
"""

from contextlib import suppress

import onnx
from onnx import inliner
from onnx.reference.ops.op_batch_normalization import BatchNormalization_14

from workloads.harness.adapter import UnsupportedError
from workloads.interchange import graphs, opsets

# The first opset in which the reference has every quantising operator.
_UPGRADE_TO = 19
# The opset from which each operator has the meaning that the reference gives it.
_CURRENT_SINCE = {"Resize": 11, "Upsample": 11, "RoiAlign": 16, "Scan": 9}
_WITH_TRAINING_MODE = 14


class BatchNormalization(BatchNormalization_14):
    """The latest definition, which with one output means the same in every opset."""


def corrections(model: onnx.ModelProto) -> list[type]:
    """The operators that replace the reference's own, in a graph that could not be upgraded."""
    return [BatchNormalization] if opsets.version(model) < _WITH_TRAINING_MODE else []


def is_outdated(node: onnx.NodeProto, opset: int) -> bool:
    """Whether the reference would misread this node, or one inside it."""
    return any(opset < _CURRENT_SINCE.get(other.op_type, 0) for other in graphs.within(node))


def modernised(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy without large weights, in which functions are inlined and the opset is upgraded."""
    outline = graphs.without_weights(model)
    for opset in outline.opset_import:
        opset.domain = "" if opset.domain == "ai.onnx" else opset.domain
    if outline.functions:
        # The reference can call a function that cannot be inlined.
        with suppress(Exception):
            outline = inliner.inline_local_functions(outline, convert_version=True)
    opsets.flatten_old_softmax(outline, ("Softmax", "LogSoftmax", "Hardmax"))
    with suppress(UnsupportedError):
        outline = opsets.upgraded(outline, _UPGRADE_TO)
    return outline
