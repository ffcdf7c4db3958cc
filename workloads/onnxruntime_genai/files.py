"""The converted model's folder, and what its graph says of the weights and the cache."""

import json
from collections import Counter
from math import prod
from pathlib import Path

import onnx

from workloads.harness.adapter import GenerationReadBack

# The logit of the token that the converter appends to the vocabulary. fp16 can hold it.
END_LOGIT = -60000.0

DECODER_FILE = "model.onnx"
ENCODER_FILE = "encoder.onnx"
_PARAMETERS_FILE = "parameters.txt"
_FLOATS: dict[int, str] = {
    onnx.TensorProto.FLOAT: "fp32",
    onnx.TensorProto.FLOAT16: "fp16",
    onnx.TensorProto.BFLOAT16: "bf16",
}
# The operators through which the builder looks up rows of a table.
_LOOKUPS = ("Gather", "GatherBlockQuantized", "Reshape", "Transpose")
# The start of the names of the rotary embeddings' tables, which are not weights.
_ROTARY_TABLES = ("cos_cache", "sin_cache")
# MatMulNBits rounds its activations to 8 bits at this accuracy level.
_INT8_ACTIVATIONS = 4


def note_parameters(folder: Path, count: int) -> None:
    """The graph cannot give this count, since it may hold a shared table twice."""
    (folder / _PARAMETERS_FILE).write_text(str(count), encoding="utf-8")


def decoder_start_token(folder: Path) -> int:
    config = json.loads((folder / "genai_config.json").read_bytes())
    return int(config["model"]["decoder_start_token_id"])


def _graph(file: Path) -> onnx.GraphProto:
    return onnx.load(file, load_external_data=False).graph


def _weights(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    return {t.name: t for t in graph.initializer if not t.name.startswith(_ROTARY_TABLES)}


def _bytes(tensor: onnx.TensorProto) -> int:
    return prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def _format(node: onnx.NodeProto, weight: onnx.TensorProto) -> tuple[str, str]:
    """The precision of a matrix multiplication's weights, and their format in words."""
    if node.op_type == "MatMul":
        return _FLOATS[weight.data_type], _FLOATS[weight.data_type]
    given = {attribute.name: attribute.i for attribute in node.attribute}
    words = f"MatMulNBits, {given['bits']} bits in blocks of {given['block_size']}"
    if given.get("accuracy_level") == _INT8_ACTIVATIONS:
        words += ", 8-bit activations"
    return f"int{given['bits']}", words


def describe(folder: Path) -> tuple[str, GenerationReadBack]:
    """The precision of most of the weights, and how the weights and the cache are held."""
    graph = _graph(folder / DECODER_FILE)
    weights = _weights(graph)
    stored = [
        tensor for file in folder.glob("*.onnx") for tensor in _weights(_graph(file)).values()
    ]
    formats: Counter[tuple[str, str]] = Counter()
    for node in graph.node:
        if node.op_type in ("MatMul", "MatMulNBits") and node.input[1] in weights:
            formats[_format(node, weights[node.input[1]])] += _bytes(weights[node.input[1]])
    precision, weight_format = formats.most_common(1)[0][0]
    read_whole = {
        name for node in graph.node if node.op_type not in _LOOKUPS for name in node.input
    }
    parameters = int((folder / _PARAMETERS_FILE).read_text(encoding="utf-8"))
    cache = next(value for value in graph.input if value.name.startswith("past_key_values."))
    return precision, GenerationReadBack(
        weight_format=weight_format,
        bits_per_weight=8 * sum(map(_bytes, stored)) / parameters,
        step_weight_bytes=sum(_bytes(weights[name]) for name in read_whole & weights.keys()),
        cache_precision=_FLOATS[cache.type.tensor_type.elem_type],
    )
