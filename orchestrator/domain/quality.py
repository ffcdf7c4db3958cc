"""Quality: how much of the reference's answers on real samples a cell keeps."""

from typing import Literal

from orchestrator.domain.work import Frozen

# A fixture's files for quality. Workers read the first two, and never see the others.
QUALITY_INPUTS, QUALITY_INSTRUCTIONS = "inputs-quality.safetensors", "quality.json"
QUALITY_ANSWERS, QUALITY_SAMPLES = "quality-answers.safetensors", "quality-samples.json"
# With fewer samples, even no disagreement at all leaves an interval that reaches below 90%.
FEWEST_SAMPLES = 35

Measure = Literal["top1_agreement", "cosine_similarity", "order_agreement", "relative_accuracy"]


class QualityReference(Frozen):
    """What a fixture holds for measuring quality."""

    samples: int
    # Whether none of the samples also served to calibrate int8.
    held_out: bool = True
    # The measure of each output that is judged. It is empty if no output can be judged.
    outputs: dict[str, Measure] = {}


class Labels(Frozen):
    """Each sample's true class, and the class that the reference gives it in this output."""

    output: str
    truth: list[int]
    reference: list[int]


class QualitySamples(Frozen):
    """The fixture's file about its samples. It stays in the cache, and no result holds it."""

    names: list[str]
    # By output, how many predictions are left out.
    near_ties: dict[str, int]
    labels: Labels | None = None


class Disagreement(Frozen):
    sample: str
    # The sample's own agreement or similarity.
    value: float


class QualityFigure(Frozen):
    """One measure of one output. A value of 1 means as good as the reference."""

    measure: Measure
    output: str
    value: float
    # None for the mean similarity of a single sample.
    ci95: tuple[float, float] | None
    # The number of samples behind the value.
    samples: int
    # The number of predictions that were left out, because the reference's best two nearly tie.
    near_ties: int = 0
    # The samples that disagree most with the reference, the worst first.
    worst: list[Disagreement] = []


class Quality(QualityFigure):
    """A cell's quality, which is the lowest of its figures."""

    figures: list[QualityFigure]
    too_few: bool
    held_out: bool = True
    # The shares of the samples that got the class of their label; set only where there are labels.
    accuracy: float | None = None
    reference_accuracy: float | None = None
