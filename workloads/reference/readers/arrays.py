"""Arrays from an .npz, .npy or safetensors file, matched to a model's inputs."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from workloads.harness import tensors
from workloads.harness.tensors import Array, Tensors
from workloads.reference.samples import Drawn, described_inputs, first_few
from workloads.reference.subject import RefusalError, Request

_LABEL_NAMES = ("labels", "label")


def _load(file: Path) -> Tensors:
    try:
        if file.suffix == ".safetensors":
            return tensors.read(file)
        if file.suffix == ".npy":
            return {"arr_0": np.load(file, allow_pickle=False)}
        with np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RefusalError(
            "the file of --inputs is cut short or damaged. Save or copy it again"
        ) from error


def _converted(name: str, values: Array, input_name: str, example: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(example.dtype, copy=False)
    if example.dtype.kind == "f":
        lost = np.isfinite(values) & ~np.isfinite(converted)
    else:
        lost = converted != values
    if lost.any():
        raise RefusalError(
            f"its input {input_name} takes {example.dtype.name}, and the array {name} of --inputs "
            f"holds {values.dtype.name} values such as {values[lost].flat[0]:.6g}. Save that array "
            f"as {example.dtype.name}"
        )
    return converted


class ArrayReader:
    def __init__(self, like: Tensors, request: Request, drawn: Drawn, source: Path) -> None:
        self.notes: list[str] = []
        self._rows: list[int] = drawn.content["rows"]
        stored, count = _load(source / "user-data" / drawn.content["file"]), drawn.content["count"]
        names = self._matched(drawn.content["arrays"], stored, like)
        # Each input is in one of these. Its array has a sample in each row of the batch, or a
        # whole input for each sample, or one value that serves every batch.
        self._by_row: Tensors = {}
        self._by_pass: Tensors = {}
        self._constant: Tensors = {}
        has_batch_axis = all(
            like[name].shape[:1] == (request.batch,) or stored[array].shape != like[name].shape
            for name, array in names.items()
            if like[name].ndim
        )
        for name, array in names.items():
            values, shape = _converted(array, stored[array], name, like[name]), like[name].shape
            is_batched = shape[:1] == (request.batch,)
            if is_batched and values.shape == (count, *shape[1:]):
                is_whole = values.shape == shape and not has_batch_axis
                (self._constant if is_whole else self._by_row)[name] = values
            elif values.shape == shape:
                self._constant[name] = values
            elif values.shape == (count, *shape):
                self._by_pass[name] = values
            elif is_batched and values.shape == shape[1:]:
                self._constant[name] = np.broadcast_to(values, shape)
            else:
                wanted = [str(count), *map(str, shape[1:] if is_batched else shape)]
                raise RefusalError(
                    f"its input {name} has shape {list(shape)}, and the array {array} of --inputs "
                    f"has shape {list(values.shape)}. For the file's {count:,} samples it needs "
                    f"[{', '.join(wanted)}]. Correct the array, or --axes or --image-size"
                )
        if self._by_row and self._by_pass and request.batch > 1:
            raise RefusalError(
                f"--inputs has a row of {next(iter(self._by_row))} for each sample, but a whole "
                f"{next(iter(self._by_pass))}, which has no batch axis. Use --batch 1"
            )
        self.per_batch = request.batch if self._by_row else 1 if self._by_pass else 0

    def _matched(self, arrays: list[str], stored: Tensors, like: Tensors) -> dict[str, str]:
        """The name of the array for each input that has one."""
        names = {name: name for name in like if name in stored}
        if not names:
            inputs = [name for name in arrays if name not in _LABEL_NAMES]
            if not 0 < len(inputs) <= len(like):
                raise RefusalError(
                    f"it takes {described_inputs(like)}, and --inputs holds "
                    f"{described_inputs({name: stored[name] for name in arrays})}. Name the arrays "
                    "after the model's inputs, and name any true classes `labels`"
                )
            names = dict(zip(like, inputs, strict=False))
            if len(like) > 1:
                pairs = [f"{array} as {name}" for name, array in names.items()]
                self.notes.append(f"The arrays are matched by position: {first_few(pairs)}.")
        if unused := [name for name in arrays if name not in names.values()]:
            self.notes.append(
                "These arrays of --inputs are left out, since they are neither inputs of the model "
                f"nor one class for each sample: {first_few(unused)}."
            )
        return names

    def batch(self, numbers: list[int]) -> Tensors:
        rows = [self._rows[number] for number in numbers]
        return (
            self._constant
            | {name: values[rows] for name, values in self._by_row.items()}
            | {name: values[rows[0]] for name, values in self._by_pass.items()}
        )


reader = ArrayReader
