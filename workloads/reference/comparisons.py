"""Chooses how each output is compared. The names are those of the orchestrator's comparators."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.reference import magnitudes
from workloads.reference.ties import Ties
from workloads.reference.usable_inputs import Trial

# A box has four coordinates, and may come with a score, a class and the number of its image.
_BOX_WIDTHS = range(4, 8)


def _sets(trial: Trial, labels: Mapping[str, str]) -> list[list[str]]:
    """Groups the outputs that describe one set of detections, which are equally long."""
    first, second = trial.outputs["a"], trial.outputs["b"]
    groups = defaultdict(list)
    for name, values in first.items():
        if values.ndim and second[name].ndim:
            container = labels.get(name, "").rpartition(".")[0]
            groups[container, len(values), len(second[name])].append(name)
    sets = []
    for (_, length, other_length), names in groups.items():
        has_boxes = any(first[n].ndim == 2 and first[n].shape[1] in _BOX_WIDTHS for n in names)
        is_by_row = length == other_length == (len(trial.rows.exact) or trial.rows.batch)
        if (trial.observer.met_unordered and not is_by_row) or (
            has_boxes and length != other_length
        ):
            sets.append(names)
    return sets


def facts(
    trial: Trial, references: dict[str, Tensors], ties: dict[str, Ties], labels: Mapping[str, str]
) -> dict[str, Any]:
    """The fixture's fields that tell the check how to compare."""
    comparators, thresholds, index_axes = {}, {}, {}
    for name, single in trial.outputs["a"].items():
        both = [reference[name] for reference in references.values()]
        if ties and all(name in found.indices for found in ties.values()):
            comparators[name], index_axes[name] = "indices", ties["a"].indices[name].axis
        elif single.dtype.kind != "f":
            comparators[name] = "integers"
        elif found := list(filter(None, map(magnitudes.large_above, both))):
            comparators[name], thresholds[name] = "masked_values", min(found)
        elif trial.has_nan or any(np.isinf(values).any() for values in both):
            comparators[name] = "masked_values"
    return {
        "comparators": comparators,
        "large_above": thresholds,
        "index_axes": index_axes,
        "sets": _sets(trial, labels),
    }
