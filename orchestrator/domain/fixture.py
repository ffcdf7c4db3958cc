"""What a result records of a fixture."""

from orchestrator.domain.work import Frozen

# Among a fixture's files.
WEIGHTS, CALIBRATION = "weights.safetensors", "inputs-calibration.safetensors"


class Classes(Frozen):
    """What a classifier makes of some rows of inputs a and b."""

    output: str
    rows: list[int]
    reference: dict[str, list[int]]
    # Whether the weights are trained and the inputs real, so that a class means something.
    meaningful: bool = False
    # The simulated 8-bit reference's share of equal classes.
    simulated_agreement: float | None = None
    # The data set's own, for input a.
    labels: list[int] | None = None


class Training(Frozen):
    # Those that are trained, and those whose updates stand clear of rounding.
    tensors: int
    checked: int
    # Of the reference's own updates, in the case's arithmetic.
    update_error: float
    # The highest rate, while timed.
    dropout: float
    # Of the same updates with bf16 operands; set only for a case that allows TF32.
    bf16_update_error: float | None = None


class Fixture(Frozen):
    id: str
    weights: str
    dataset: str
    # Of the files that workers read.
    sha256: dict[str, str]
    # The rows of the batch that have a reference; none where it covers each output whole.
    rows: list[int]
    # Where the first rows of input a came from; empty for synthetic input.
    samples: list[str]
    # The reference's own relative error: in each arithmetic, with a block dropped, on input b.
    errors: dict[str, float]
    fault_error: float
    other_input_error: float
    # The key of the environment in which the reference ran.
    made_with: str
    # What computed the reference, in words.
    reference: str | None = None
    # Two for each multiplication in convolutions and matrix products, padding included.
    flop_per_sample: float | None = None
    classes: Classes | None = None
    training: Training | None = None
    # How many values of the smallest output are checked. The fewer, the more an error varies.
    fewest_values: int | None = None
