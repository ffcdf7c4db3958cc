"""Reads the inputs of the user's ONNX file, without loading external weights or running it."""

from dataclasses import dataclass
from graphlib import CycleError
from pathlib import Path
from typing import Any

from orchestrator.domain.errors import UsageError
from orchestrator.sources.file_source import check_is_not_a_pointer
from orchestrator.sources.onnx_file import graph_walk, precision
from orchestrator.store import hostpaths

_ELEMENTS = {
    *("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL"),
    *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
}
# Protocol buffers hold no more than this, so a larger file is refused without being read.
_MOST_BYTES = 2**31
# What other files that get this name by mistake begin with, and what to do about each.
_OTHER_FILES = {
    (b"<!doctype", b"<html", b"<?xml"): (
        "it is a web page, and not the model. Download the file itself: on the Hugging Face hub "
        "its address has /resolve/ in place of /blob/"
    ),
    (b"pk\x03\x04",): (
        "it is a zip archive, as PyTorch's and Keras's own files are. Unpack it, or export the "
        "model to ONNX"
    ),
    (b"\x1f\x8b",): "it is compressed with gzip. Unpack it",
}
# Each axis is a fixed size, or the name of a dynamic axis.
Shape = list[int | str]


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, Shape]
    data_files: list[str]
    # The precision that the file is already in, or None for fp32.
    computes_in: str | None = None


def _check_holds_numbers(value: Any, side: str) -> None:
    from onnx import TensorProto

    container = value.type.WhichOneof("value")
    if container != "tensor_type":
        held = f"is of the type {str(container).removesuffix('_type')}"
    else:
        names = {number: name for name, number in TensorProto.DataType.items()}
        if (element := names.get(value.type.tensor_type.elem_type, "UNKNOWN")) in _ELEMENTS:
            return
        held = f"holds values of the type {element.lower()}"
    raise UsageError(
        f"its {side} {value.name} {held}, and Fairlap takes only tensors of ordinary floats, "
        f"integers or booleans. Export it with such an {side}"
    )


def _shape(given: Any) -> Shape:
    _check_holds_numbers(given, "input")
    kind = given.type.tensor_type
    if not kind.HasField("shape"):
        raise UsageError(
            f"its input {given.name} does not say how many axes it has. Export it with a shape"
        )
    return [
        axis.dim_value
        if axis.dim_value > 0
        else axis.dim_param.lower() or f"{given.name}.{index}".lower()
        for index, axis in enumerate(kind.shape.dim)
    ]


def _data_files(model: Any, file: Path) -> list[str]:
    """The names of the files that hold the weights, each of which must be there and whole."""
    ends: dict[str, int] = {}
    for _, tensor in graph_walk.weights(model.graph):
        place = {entry.key: entry.value for entry in tensor.external_data}
        if name := place.get("location"):
            parts = (place.get(key, "") for key in ("offset", "length"))
            ends[name] = max(ends.get(name, 0), sum(int(n) for n in parts if n.isdecimal()))
    for name, end in sorted(ends.items()):
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if not (inside and (data := hostpaths.followed(file.parent / name)).is_file()):
            raise UsageError(f"its weights are in {name}, which is not beside it. Put that there")
        check_is_not_a_pointer(data, f"its file of weights, {name},")
        if (size := data.stat().st_size) < end:
            raise UsageError(
                f"its file of weights, {name}, is cut short: it has {size:,} of {end:,} bytes. "
                "Copy or download it again"
            )
    return sorted(ends)


def _unreadable(file: Path) -> UsageError:
    with file.open("rb") as opened:
        start = opened.read(256).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    causes = (cause for starts, cause in _OTHER_FILES.items() if start.startswith(starts))
    state = "cut short, damaged or of another format" if file.stat().st_size else "empty"
    return UsageError(
        next(causes, f"it is no whole ONNX model: the file is {state}. Export or download it again")
    )


def _loaded(file: Path) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    if file.stat().st_size >= _MOST_BYTES:
        raise UsageError(
            "it has more than the 2 GB that one ONNX file can hold. Export it with external data"
        )
    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError:
        raise _unreadable(file) from None
    if not (model.graph.output and model.opset_import):
        raise _unreadable(file)
    return model


def _check_connected(graph: Any, given: set[str]) -> None:
    known = {"", *given, *(name for node in graph.node for name in node.output)}
    read = [name for node in graph.node for name in node.input]
    for name in (*read, *(output.name for output in graph.output)):
        if name not in known:
            raise UsageError(f"it uses {name}, which none of its nodes makes. Export it again")
    try:
        list(graph_walk.nodes(graph.node))
    except CycleError:
        raise UsageError("its nodes read from each other in a circle. Export it again") from None


def signature(file: Path) -> Signature:
    model = _loaded(hostpaths.followed(file))
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    weights |= {sparse.values.name for sparse in graph.sparse_initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if not (inputs and graph.node):
        lacking = "nodes" if inputs else "inputs"
        raise UsageError(f"it has no {lacking}, so there is no work to time. Export it with some")
    _check_connected(graph, weights | {value.name for value in inputs})
    shapes = {value.name: _shape(value) for value in inputs}
    # An output may leave its type unsaid. The reference finds that out.
    for output in graph.output:
        if (
            output.type.WhichOneof("value") not in (None, "tensor_type")
            or output.type.tensor_type.elem_type
        ):
            _check_holds_numbers(output, "output")
    return Signature(shapes, _data_files(model, file), precision.computes_in(model))
