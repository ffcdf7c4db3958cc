"""Chooses how each output is compared. The names are those of the orchestrator's comparators."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from workloads.reference import magnitudes
from workloads.reference.references import References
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
    sets, batch = [], len(trial.rows.exact) or trial.rows.batch
    for (_, length, other_length), names in groups.items():
        has_boxes = any(first[n].ndim == 2 and first[n].shape[1] in _BOX_WIDTHS for n in names)
        is_filtered = length != other_length or (trial.observer.met_filter and length != batch)
        is_by_row = length == other_length == batch
        if (trial.observer.met_unordered and not is_by_row) or (has_boxes and is_filtered):
            sets.append(names)
    return sets


def facts(trial: Trial, references: References, labels: Mapping[str, str]) -> dict[str, Any]:
    """The fixture's fields that tell the check how to compare."""
    comparators, thresholds, index_axes, ties = {}, {}, {}, references.ties
    for name, single in trial.outputs["a"].items():
        both = [reference[name] for reference in references.outputs.values()]
        if ties and all(name in found.indices for found in ties.values()):
            comparators[name], index_axes[name] = "indices", ties["a"].indices[name].axis
        elif name in references.pure_noise:
            comparators[name] = "near_zero"
        elif single.dtype.kind != "f":
            comparators[name] = "integers"
        elif any(found := [magnitudes.large_above(values) for values in both]):
            comparators[name], thresholds[name] = (
                "masked_values",
                dict(zip("ab", found, strict=True)),
            )
        elif trial.has_nan or any(np.isinf(values).any() for values in both):
            comparators[name] = "masked_values"
    return {
        "comparators": comparators,
        "large_above": thresholds,
        "index_axes": index_axes,
        "unordered_axes": ties["a"].unordered if ties else {},
        "sets": _sets(trial, labels),
    }
