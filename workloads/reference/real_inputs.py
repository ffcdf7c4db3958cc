"""The user's real data, from --inputs or --dataset, as a model's batches."""

import importlib
import itertools
import json
from pathlib import Path

import numpy as np

from workloads.harness import program
from workloads.harness.tensors import Tensors
from workloads.reference import images
from workloads.reference.samples import NOTES, SAMPLES, Drawn, Reader, Samples, first_few
from workloads.reference.subject import RefusalError, Request


class _Data:
    """The data of --inputs, for one model."""

    def __init__(self, like: Tensors, request: Request, source: Path) -> None:
        assert request.data
        self._source, self._drawn = source, Drawn.read(source)
        self._notes: dict[str, str] = {}
        # Each kind needs other packages, so only one is imported.
        module = importlib.import_module(f"workloads.reference.readers.{request.data['kind']}")
        self.reader: Reader = module.reader(like, request, self._drawn, source)

    def _provided(self, which: str, count: int, like: Tensors) -> list[Tensors]:
        numbers, size = itertools.cycle(self._drawn.orders[which]), self.reader.per_batch
        read = (self.reader.batch(list(itertools.islice(numbers, size))) for _ in range(count))
        return [
            {name: np.array(values, like[name].dtype, order="C") for name, values in batch.items()}
            for batch in read
        ]

    def batches(self, like: Tensors, which: str, count: int) -> list[Tensors]:
        provided = self._provided(which, count, like)
        if provided and (missing := [name for name in like if name not in provided[0]]):
            self._notes["missing"] = (
                f"--inputs gives nothing for {first_few(missing)}, so example values are used."
            )
        if which == "b" and provided:
            (first,) = self._provided("a", 1, like)
            if all(np.array_equal(first[name], provided[0][name]) for name in first):
                provided = [{}] * count
                self._notes["one"] = (
                    "The check needs two different inputs, and --inputs gave one, so the second is "
                    "synthetic."
                )
        notes = [*self.reader.notes, *self._notes.values()]
        (self._source / NOTES).write_text(json.dumps(notes), encoding="utf-8")
        return [like | batch for batch in provided]


# By the folder that holds it. A tokeniser or a processor is loaded once for all of a fixture.
_opened: dict[Path, _Data] = {}


def _dataset_batches(
    like: Tensors, which: str, count: int, request: Request, source: Path
) -> list[Tensors]:
    batch, size = request.batch, request.image_size or 0
    shapes = [list(values.shape) for values in like.values()]
    if shapes not in ([[batch, 3, size, size]], [[batch, size, size, 3]]):
        raise RefusalError(
            f"--dataset gives one input of {[batch, 3, size, size]}, and the model takes "
            f"{', '.join(map(str, shapes))}. Correct --image-size, or give the folder to --inputs"
        )
    whole = images.batch(which, count * batch, size, request.seed, source)
    if shapes[0][1] != 3:
        whole = np.ascontiguousarray(whole.transpose(0, 2, 3, 1))
    ((name, example),) = like.items()
    whole = whole.astype(example.dtype, copy=False) if example.dtype.kind == "f" else whole
    return [{name: whole[index * batch : (index + 1) * batch]} for index in range(count)]


def batches(
    like: Tensors, which: str, batches: int, request: Request, source: Path
) -> list[Tensors] | None:
    """Batches of the user's data with the names, shapes and types of `like`, or None without data.

    `which` is a, b, calibration or quality. The batches run through its samples, then repeat them.
    """
    if not request.data:
        has_photos = (source / f"{which}.npy").exists()
        return _dataset_batches(like, which, batches, request, source) if has_photos else None
    try:
        if source not in _opened:
            _opened[source] = _Data(like, request, source)
        return _opened[source].batches(like, which, batches)
    except RefusalError:
        raise
    except ModuleNotFoundError as error:
        raise RefusalError(
            f"reading the {request.data['kind']} of --inputs needs the Python module {error.name}. "
            "Install it in the model's environment, or name its package in --requirements"
        ) from error
    except Exception as error:  # A tokeniser or a processor can fail in any way.
        if program.is_out_of_memory(error):
            raise
        cause = program.described(error).rstrip(".")
        raise RefusalError(
            f"the {request.data['kind']} of --inputs could not be made into its inputs: {cause}. "
            "Correct that, or give the inputs themselves in an .npz file"
        ) from error


def described(which: str, request: Request, source: Path) -> Samples | None:
    """The distinct samples behind `batches`, or None for synthetic input.

    Call it after `batches`, since the model's shapes decide what a sample of arrays is.
    """
    if not (source / SAMPLES).exists():
        return None
    drawn = Drawn.read(source)
    per_batch = _opened[source].reader.per_batch if source in _opened else request.batch
    if not per_batch:
        return Samples(["the whole file"], 1, held_out=False, numberings=[])
    if not (order := drawn.orders.get(which)):
        return None
    return Samples(
        names=[drawn.names[number] for number in order],
        per_batch=per_batch,
        held_out=set(drawn.orders.get("quality", ())).isdisjoint(drawn.orders["calibration"]),
        numberings=[
            reading | {"numbers": [reading["numbers"][number] for number in order]}
            for reading in drawn.numberings
        ],
    )
