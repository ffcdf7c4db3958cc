"""Judges a worker's answers for real samples against the reference's. See docs/precisions.md."""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis import statistics
from orchestrator.domain.quality import (
    FEWEST_SAMPLES,
    Disagreement,
    Labels,
    Measure,
    Quality,
    QualityFigure,
    QualityReference,
    QualitySamples,
)
from orchestrator.domain.summary import Interval
from orchestrator.domain.work import CellError, Status

Array = NDArray[Any]
_MOST_NAMED = 3
# A sample that is this close to 1 differs from the reference only by fp32's rounding.
_ROUNDING = 1e-6
# Two scores nearly tie if they differ by less than this share of the scores' standard deviation.
_NEAR_TIE = 0.05


def wilson_interval(share: float, count: int) -> Interval:
    """The 95% score interval of a proportion (Wilson, 1927), which also holds near 0 and 1.

    Where a sample has many predictions, `count` is still the number of samples. That is cautious,
    since no value between 0 and 1 varies more than one that is either 0 or 1.
    """
    weight = NormalDist().inv_cdf(0.975) ** 2 / count
    centre = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0, min(share, centre - reach)), min(1, max(share, centre + reach))


def _share_by_row(agrees: Array, counted: Array) -> Array:
    """NaN for a row in which nothing is counted."""
    with np.errstate(invalid="ignore"):
        return np.asarray((agrees & counted).sum(axis=1) / counted.sum(axis=1))


def _top1_agreement(given: Array, expected: Array) -> Array:
    return _share_by_row(given == expected, ~np.isnan(expected))


def _order_agreement(given: Array, expected: Array) -> Array:
    """For each sample's single score, the share of the others that stay on the same side of it."""
    gaps = expected - expected.T
    with np.errstate(invalid="ignore"):
        agrees = np.sign(given - given.T) == np.sign(gaps)
    return _share_by_row(agrees, abs(gaps) > _NEAR_TIE * np.nanstd(expected))


def _cosine_similarity(given: Array, expected: Array) -> Array:
    """A sample that the worker answers with zeros, NaN or infinity has a similarity of 0."""
    skipped = np.isnan(expected)
    given, expected = np.where(skipped, 0, given), np.where(skipped, 0, expected)
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(given, axis=1) * np.linalg.norm(expected, axis=1)
        cosines = (given * expected).sum(axis=1) / lengths
    cosines = np.where(np.isfinite(cosines), cosines.clip(-1, 1), 0)
    return np.where(expected.any(axis=1), cosines, np.nan)


# Each gives every sample's own value, or NaN for a sample that is left out.
_BY_SAMPLE = {
    "top1_agreement": _top1_agreement,
    "order_agreement": _order_agreement,
    "cosine_similarity": _cosine_similarity,
}


def _mean_interval(values: Array) -> Interval | None:
    if len(values) < 2:
        return None
    error = values.std(ddof=1) / math.sqrt(len(values))
    reach = statistics.t_quantile(len(values) - 1) * error
    return max(-1, values.mean() - reach), min(1, values.mean() + reach)


def _worst(values: Array, names: list[str]) -> list[Disagreement]:
    # NaN sorts last, and fails the comparison.
    lowest = np.argsort(values, kind="stable")[:_MOST_NAMED]
    return [
        Disagreement(sample=names[index], value=values[index])
        for index in lowest
        if values[index] < 1 - _ROUNDING
    ]


def _figure(
    measure: Measure, label: str, values: Array, names: list[str], near_ties: int
) -> Iterator[QualityFigure]:
    """Yields nothing if every sample is left out."""
    if len(counted := values[~np.isnan(values)]):
        mean = float(counted.mean())
        is_share = measure != "cosine_similarity"
        yield QualityFigure(
            measure=measure,
            output=label,
            value=mean,
            ci95=wilson_interval(mean, len(counted)) if is_share else _mean_interval(counted),
            samples=len(counted),
            near_ties=near_ties,
            worst=_worst(values, names),
        )


def _relative_accuracy(
    is_right: Array, reference_is_right: Array, label: str, names: list[str]
) -> QualityFigure:
    """Accuracy as a share of the reference's own, which is how MLPerf sets its targets.

    Only the samples that one of the two gets right and the other wrong move it, so its interval
    comes from the intervals of those two shares.
    """
    count, accuracy = len(is_right), reference_is_right.mean()
    is_lost, is_gained = reference_is_right & ~is_right, is_right & ~reference_is_right
    lost, gained = (wilson_interval(which.mean(), count) for which in (is_lost, is_gained))
    return QualityFigure(
        measure="relative_accuracy",
        output=label,
        value=is_right.mean() / accuracy,
        ci95=(max(0, 1 + (gained[0] - lost[1]) / accuracy), 1 + (gained[1] - lost[0]) / accuracy),
        samples=count,
        worst=_worst(np.where(is_lost, 0.0, 1.0), names),
    )


def _right_answers(given: Mapping[str, Array], labels: Labels) -> tuple[Array, Array]:
    """Which samples get their label's class: from the worker, and from the reference."""
    return given[labels.output][:, 0] == labels.truth, np.equal(labels.reference, labels.truth)


def judge(
    given: Mapping[str, Array],
    expected: Mapping[str, Array],
    reference: QualityReference,
    samples: QualitySamples,
    output_labels: Mapping[str, str],
) -> Quality | None:
    """`given` and `expected` have a row for each sample. `expected` is NaN where nothing counts."""
    figures: list[QualityFigure] = []
    for name, measure in reference.outputs.items():
        label = output_labels.get(name, name)
        if name not in given or given[name].shape != expected[name].shape:
            reason = f"for the samples that measure quality, its {label} has another shape"
            raise CellError(Status.WRONG_OUTPUT, reason)
        values = _BY_SAMPLE[measure](given[name].astype(float), expected[name].astype(float))
        figures += _figure(measure, label, values, samples.names, samples.near_ties[name])
    accuracies = {}
    if labels := samples.labels:
        is_right, reference_is_right = _right_answers(given, labels)
        accuracies = {"accuracy": is_right.mean(), "reference_accuracy": reference_is_right.mean()}
        if reference_is_right.any():
            label = output_labels.get(labels.output, labels.output)
            figures.append(_relative_accuracy(is_right, reference_is_right, label, samples.names))
    if not figures:
        return None
    lowest = min(figures, key=lambda figure: figure.value)
    return Quality(
        **dict(lowest),
        **accuracies,
        figures=figures,
        too_few=lowest.samples < FEWEST_SAMPLES,
        held_out=reference.held_out,
    )


def meets(quality: Quality | None, least: float) -> bool:
    return quality is not None and quality.value >= least - _ROUNDING
