"""What a converted model's files say about its weights."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import openvino as ov

# The name under which the exporter writes a model, and the pipeline looks for it.
MODEL_FILE = "openvino_model.xml"
_PARAMETERS_FILE = "parameters.txt"

# The operators that stand between stored weights and their matrix multiplication.
_DECOMPRESSION = ("Convert", "Subtract", "Multiply", "Reshape", "Transpose")
_FORMATS = {"f32": "F32", "bf16": "BF16", "f16": "F16", "u8": "INT8_ASYM", "u4": "INT4_ASYM"}
PRECISIONS = {"f32": "fp32", "bf16": "bf16", "f16": "fp16", "u8": "int8", "u4": "int4"}


@dataclass(frozen=True)
class Weights:
    # The precision and the format of most of the weights in matrix multiplications.
    precision: str
    format: str
    bits_per_weight: float
    # The bytes of all matrices with their scales and zero points, which each step reads.
    step_bytes: int


def note_parameters(converted: Path, count: int) -> None:
    (converted / _PARAMETERS_FILE).write_text(str(count), encoding="utf-8")


def _constants(node: ov.Node) -> list[ov.Node]:
    """The constants that make a node's value, the weights first. Empty if it is no weight."""
    if node.get_type_name() == "Constant":
        return [node]
    if node.get_type_name() not in _DECOMPRESSION:
        return []
    first, *others = (value.get_node() for value in node.input_values())
    weights = _constants(first)
    return weights and weights + [constant for other in others for constant in _constants(other)]


def described(converted: Path) -> Weights:
    """Reads the graph alone. The weights' file is only mapped, so it takes no memory."""
    file = converted / MODEL_FILE
    model = ov.Core().read_model(file)
    # The number of weights by their type and group size, which is 0 for one scale to a row.
    counts: Counter[tuple[str, int]] = Counter()
    step_bytes = 0
    for node in model.get_ordered_ops():
        if node.get_type_name() != "MatMul":
            continue
        if constants := _constants(node.input_value(1).get_node()):
            shape = list(constants[0].get_output_shape(0))
            kind = constants[0].get_element_type().get_type_name()
            # Grouped weights are stored with an axis for the values of a group.
            is_grouped = len(shape) > len(node.input(1).get_partial_shape())
            axis = -1 if node.get_attributes()["transpose_b"] else -2
            counts[kind, shape[axis] if is_grouped else 0] += math.prod(shape)
            step_bytes += sum(constant.get_byte_size() for constant in constants)
    # A small model's output matrix, which stays in 8 bits, can outweigh all its 4-bit layers.
    in_4_bits = Counter({key: count for key, count in counts.items() if key[0] == "u4"})
    (kind, group_size), _ = (in_4_bits or counts).most_common(1)[0]
    parameters = int((converted / _PARAMETERS_FILE).read_text(encoding="utf-8"))
    return Weights(
        precision=PRECISIONS[kind],
        format=_FORMATS[kind] + (f", groups of {group_size}" if group_size else ""),
        bits_per_weight=8 * file.with_suffix(".bin").stat().st_size / parameters,
        step_bytes=step_bytes,
    )
