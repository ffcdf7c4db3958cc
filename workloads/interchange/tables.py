"""Keeps the large lookup tables of a model of over 2 GB out of memory while it is converted.

Protobuf cannot serialise such a model, and the tools that change a graph copy it several times. So
each table becomes an input of the graph, and is copied from file to file at the end.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, helper

from workloads.interchange import graphs

# A smaller model is loaded whole. This leaves some room below protobuf's limit of 2**31 bytes.
_LARGE_MODEL_BYTES = 2_000_000_000
_LEAST_TABLE_VALUES = 2**19
_VALUES_AT_ONCE = 2**24


@dataclass(frozen=True)
class _Table:
    """Where a table lies in the source's files. Its values are in fp32."""

    file: Path
    offset: int
    shape: tuple[int, ...]

    def append_to(self, file: Path, dtype: np.dtype) -> None:
        with self.file.open("rb") as source, file.open("ab") as target:
            source.seek(self.offset)
            for left in range(math.prod(self.shape), 0, -_VALUES_AT_ONCE):
                values = np.fromfile(source, np.float32, min(left, _VALUES_AT_ONCE))
                target.write(values.astype(dtype, copy=False).data)


def _large_tables(model: onnx.ModelProto, folder: Path) -> dict[str, _Table]:
    """The tables to set aside, by name. The model must not have its external data loaded."""
    external = [t for t in model.graph.initializer if external_data_helper.uses_external_data(t)]
    places = {tensor.name: external_data_helper.ExternalDataInfo(tensor) for tensor in external}
    is_large = sum(place.length or 0 for place in places.values()) > _LARGE_MODEL_BYTES
    # A convolutional model is run while it is quantised, for which it needs all its weights.
    if not is_large or graphs.has_convolutions(model):
        return {}
    used_otherwise = {output.name for output in model.graph.output}
    for node in model.graph.node:
        used_otherwise.update(node.input[1:] if node.op_type == "Gather" else graphs.reads(node))
    return {
        t.name: _Table(folder / places[t.name].location, places[t.name].offset or 0, tuple(t.dims))
        for t in external
        if t.data_type == onnx.TensorProto.FLOAT
        and math.prod(t.dims) >= _LEAST_TABLE_VALUES
        and t.name not in used_otherwise
    }


def load_without_tables(file: Path) -> onnx.ModelProto:
    """Loads a model. If it is large, its large tables become inputs until `restore` is called."""
    model = onnx.load(file, load_external_data=False)
    graph, tables = model.graph, _large_tables(model, file.parent)
    for entries in (graph.initializer, graph.value_info, graph.input):
        for index in reversed(range(len(entries))):
            if entries[index].name in tables:
                del entries[index]
    graph.input.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, table.shape)
        for name, table in tables.items()
    )
    onnx.load_external_data_for_model(model, str(file.parent))
    return model


def names(source: Path) -> set[str]:
    """The names of the tables that `load_without_tables` turns into inputs."""
    return set(_large_tables(onnx.load(source, load_external_data=False), source.parent))


def restore(model: onnx.ModelProto, source: Path, target: Path) -> None:
    """Makes the tables of the file `source` weights again, in the type that their inputs now have.

    They are written beside `target`, which is where the model must then be saved.
    """
    tables = _large_tables(onnx.load(source, load_external_data=False), source.parent)
    if not tables:
        return
    file = target.with_name(f"{target.name}.tables")
    file.write_bytes(b"")
    for value in (value for value in model.graph.input if value.name in tables):
        table, offset = tables[value.name], file.stat().st_size
        element = value.type.tensor_type.elem_type
        table.append_to(file, helper.tensor_dtype_to_np_dtype(element))
        tensor = model.graph.initializer.add(name=value.name, data_type=element, dims=table.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        place = {"location": file.name, "offset": offset, "length": file.stat().st_size - offset}
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
    graphs.unlist_weights(model)
