"""What --axes and --sequence-length ask of one of the user's models."""

import re
from collections.abc import Mapping

from orchestrator.domain.catalog import Model
from orchestrator.domain.model_source import source_of
from orchestrator.domain.options import Options

# An axis has one size, or several for a sweep.
AxisSizes = Mapping[str, int | list[int]]

# These names stand for the batch in every model.
BATCH_NAMES = ("batch", "batch_size")
# The name under which --sequence-length reaches a model that does not declare its axes.
SEQUENCE_LENGTH = "sequence_length"
# The names that exporters give to the axis of tokens.
_SEQUENCE_NAMES = r"(max_|encoder_)?seq(uence)?(_?len(gth)?|_size)?|len(gth)?|(num_)?tokens"


def _listed(sizes: int | list[int]) -> list[int]:
    return sizes if isinstance(sizes, list) else [sizes]


def sequence_axes(model: Model) -> list[str]:
    """The axes that --sequence-length sets. A model with a default length has none to set."""
    if model.format is None or model.sequence_length:
        return []
    names = source_of(model).axis_names(model)
    if names is None or SEQUENCE_LENGTH in names:
        return [SEQUENCE_LENGTH]
    return [name for name in names if re.fullmatch(_SEQUENCE_NAMES, name)][:1]


def _requested(options: Options, model: Model) -> dict[str, list[int]]:
    sizes = {name: _listed(given) for name, given in options.axes.items()}
    if options.sequence_length:
        sizes |= dict.fromkeys(sequence_axes(model), options.sequence_length)
    return sizes


def batch_names(options: Options, model: Model) -> list[str]:
    """The axes with a requested size that are this model's batch.

    Where several inputs begin with axes of different names, the first of those is the batch. The
    others follow it, unless they are given sizes of their own.
    """
    source = source_of(model)
    leading = [name for name in source.axis_names(model) or () if name in source.batch_axes(model)]
    return [name for name in _requested(options, model) if name in (*BATCH_NAMES, *leading[:1])]


def batches(options: Options, model: Model) -> list[int]:
    """The batch sizes that were requested by the name of an axis, if any."""
    names = batch_names(options, model)
    return _requested(options, model)[names[0]] if names else []


def swept(options: Options, model: Model) -> dict[str, list[int]]:
    """The sizes of each axis that this model has, apart from its batch."""
    known, batch = source_of(model).axis_names(model), batch_names(options, model)
    return {
        name: sizes
        for name, sizes in sorted(_requested(options, model).items())
        if name not in batch and (known is None or name in known)
    }
