"""The inputs of an exported program, read from the JSON that describes its graph."""

import json
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.domain.errors import UsageError

# Where the archive has the graph: since PyTorch 2.8, and before.
GRAPH_FILES = ("models/model.json", "serialized_exported_program.json")
_MOST_GRAPH_BYTES = 500_000_000


@dataclass(frozen=True)
class Signature:
    # Each input's shape. A dynamic axis is named INPUT.NUMBER, after the first input that has it.
    inputs: dict[str, list[int | str]]
    # For each dynamic axis: its size in the example inputs, its least, and its most if it has one.
    axes: dict[str, dict[str, int | None]]

    def size_of(self, axis: int | str) -> int:
        return axis if isinstance(axis, int) else self.axes[axis]["example"] or 1

    def as_fields(self) -> dict[str, Any]:
        """The fields of a Model that follow from it."""
        shapes = [list(map(self.size_of, shape)) for shape in self.inputs.values() if shape]
        is_image = len(shapes) == 1 and len(shapes[0]) == 4 and shapes[0][1] in (1, 3)
        return {
            "inputs": self.inputs,
            "batch": shapes[0][0] if shapes and len(shapes[0]) > 1 else 1,
            "image_size": shapes[0][3] if is_image and shapes[0][2] == shapes[0][3] else None,
            "loading": {"axes": self.axes},
        }


def _signature(program: dict[str, Any]) -> Signature:
    module, ranges = program["graph_module"], program["range_constraints"]
    arguments = (spec.get("user_input", {}) for spec in module["signature"]["input_specs"])
    tensors = (argument.get("arg", {}).get("as_tensor") for argument in arguments)
    inputs: dict[str, list[int | str]] = {tensor["name"]: [] for tensor in tensors if tensor}
    axes, names_by_expression = {}, dict[str, str]()
    for name, shape in inputs.items():
        for index, size in enumerate(module["graph"]["tensor_values"][name]["sizes"]):
            if not (dynamic := size.get("as_expr")):
                shape.append(int(size["as_int"]))
                continue
            axis = names_by_expression.setdefault(dynamic["expr_str"], f"{name}.{index}")
            symbol = re.match(r"Symbol\('(\w+)'", dynamic["expr_str"])
            limits = ranges.get(symbol[1], {}) if symbol else {}
            axes[axis] = {
                "example": int(dynamic["hint"]["as_int"]),
                "least": limits.get("min_val"),
                "most": limits.get("max_val"),
            }
            shape.append(axis)
    return Signature(inputs, axes)


def read(file: Path, member: str) -> Signature:
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.getinfo(member).file_size > _MOST_GRAPH_BYTES:
                raise UsageError(
                    f"its graph is over {_MOST_GRAPH_BYTES // 10**6} MB. Export a smaller model"
                )
            return _signature(json.loads(archive.read(member)))
    except (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(
            "its graph cannot be read. Export it again with a current PyTorch"
        ) from None
