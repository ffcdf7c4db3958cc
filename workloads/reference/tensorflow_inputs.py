"""The sizes and the seeded values of the inputs of the user's Keras model or SavedModel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from workloads.harness.tensors import Array
from workloads.reference.subject import RefusalError, Request
from workloads.reference.tensorflow_graph import PASSING, Body, data_inputs, node_of

# The name of --axes that --sequence-length sets: the second axis of any input that is no image.
_SEQUENCE_LENGTH = "sequence_length"
# A model that first multiplies an image by less than this takes pixels from 0 to 255.
_PIXEL_SCALE = 1 / 100
# The ways to draw floats, in the order in which they are tried.
FLOAT_DRAWS = ("normal noise", "values from 0 to 1", "values from 0 to 255")


def _image_axes(shape: list[int | None]) -> tuple[int, ...]:
    """The axes of the height and the width. Images are channels last, unless that cannot be."""
    if len(shape) != 4:
        return ()
    is_channels_first = shape[1] in (1, 3) and shape[3] not in (1, 2, 3, 4)
    return (2, 3) if is_channels_first else (1, 2)


def _check_fixed_sizes(declared: Mapping[str, list[int | None]], request: Request) -> None:
    first_axes = [shape[0] for shape in declared.values() if shape]
    if first_axes and None not in first_axes and first_axes[0] != request.batch:
        raise RefusalError(
            f"its batch is fixed at {first_axes[0]}. Give --batch {first_axes[0]}, or save it with "
            "a dynamic first axis"
        )
    fits = (
        all(shape[axis] in (None, request.image_size) for axis in _image_axes(shape))
        for shape in declared.values()
        if _image_axes(shape)
    )
    if request.image_size and not any(fits):
        takes = ", ".join(f"{name} {shape}" for name, shape in declared.items())
        raise RefusalError(
            f"it takes no {request.image_size}x{request.image_size} images, but {takes}. Leave "
            "--image-size out"
        )


def shapes(specs: Mapping[str, tf.TensorSpec], request: Request) -> dict[str, list[int]]:
    """Each input's shape in this case. A dynamic axis is named INPUT.NUMBER, in lower case."""
    declared = {name: spec.shape.as_list() for name, spec in specs.items()}
    _check_fixed_sizes(declared, request)
    sized: dict[str, list[int]] = {name: [] for name in declared}
    known, unsized = [], []
    for name, shape in declared.items():
        for axis, size in enumerate(shape):
            if size is None and axis == 0:
                size = request.batch
            elif size is None:
                is_image = axis in _image_axes(shape)
                names = [f"{name.lower()}.{axis}", *([_SEQUENCE_LENGTH] if axis == 1 else [])]
                names = names[:1] if is_image else names
                given = (request.axes[n] for n in names if n in request.axes)
                size = next(given, request.image_size if is_image else None)
                known += names
                unsized += [] if size else ["--image-size SIZE" if is_image else names[0]]
            sized[name].append(size or 0)
    if unknown := sorted(request.axes.keys() - known):
        offer = f"Name one of {', '.join(dict.fromkeys(known))}" if known else "Leave it out"
        raise RefusalError(f"it has no dynamic axis {unknown[0]}. {offer}")
    if unsized:
        axes = ",".join(f"{name}=SIZE" for name in unsized if not name.startswith("--"))
        flags = {name for name in unsized if name.startswith("--")} | {axes and f"--axes {axes}"}
        raise RefusalError(
            f"it has dynamic axes. Give their sizes: {' '.join(sorted(flags)).strip()}"
        )
    return sized


@dataclass(frozen=True)
class Use:
    """What the model does with an input, as far as that says which values are valid."""

    # The fewest rows among the tables that it indexes.
    table_rows: int | None = None
    is_pixels: bool = False


def _constant(graph: Body, reference: str) -> Any:
    """The tensor behind a reference, as a protobuf message. None if it is no constant."""
    node = graph.nodes[node_of(reference)]
    while node.op in ("Identity", "Cast"):
        node = graph.nodes[node_of(node.input[0])]
    return node.attr["value"].tensor if node.op == "Const" else None


def _readers(graph: Body, argument: str) -> Iterator[tuple[Any, int]]:
    """The nodes that get an argument's values unchanged, each with the position of that input."""
    carriers = {argument}
    for node in graph.order:
        for position, reference in enumerate(data_inputs(node)):
            if node_of(reference) in carriers:
                yield node, position
                carriers |= {node.name} if node.op in PASSING else set()


def use_of(graph: Body, argument: str) -> Use:
    rows, is_pixels = [], False
    for node, position in _readers(graph, argument):
        if node.op in ("GatherV2", "Gather") and position == 1:
            table = _constant(graph, node.input[0])
            axis = _constant(graph, node.input[2]) if node.op == "GatherV2" else None
            index = int(tf.make_ndarray(axis)) if axis else 0
            rows += [table.tensor_shape.dim[index].size] if table else []
        elif node.op == "OneHot" and position == 0 and (depth := _constant(graph, node.input[1])):
            rows.append(int(tf.make_ndarray(depth)))
        elif node.op in ("Mul", "RealDiv") and (
            other := _constant(graph, node.input[1 - position])
        ):
            factor = float(np.abs(tf.make_ndarray(other)).max())
            is_pixels |= factor < _PIXEL_SCALE if node.op == "Mul" else factor * _PIXEL_SCALE > 1
    return Use(min(rows, default=None), is_pixels)


def drawn(
    name: str, shape: list[int], dtype: Any, use: Use, floats: str, random: np.random.Generator
) -> Array:
    """Seeded values for one input. `floats` is one of FLOAT_DRAWS."""
    is_float = np.dtype(dtype).kind == "f"
    values: Any
    if "mask" in name.lower() and shape and (not is_float or len(shape) == 2):
        lengths = random.integers((shape[-1] + 1) // 2, shape[-1] + 1, [*shape[:-1], 1])
        values = np.arange(shape[-1]) < lengths
    elif use.table_rows:
        # Keras often takes indices as floats. Index 0 may mean padding, which belongs at the end.
        values = random.integers(1 if use.table_rows > 2 else 0, use.table_rows, shape)
    elif not is_float:
        values = random.integers(0, 256 if dtype == np.uint8 else 2, shape)
    elif floats == FLOAT_DRAWS[0] and not (use.is_pixels and len(shape) == 4):
        values = random.standard_normal(shape)
    else:
        values = random.uniform(0, 1 if floats == FLOAT_DRAWS[1] else 255, shape)
    return np.asarray(values, dtype)
