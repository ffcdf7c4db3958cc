"""The options of --task training."""

from typing import Annotated

from orchestrator.domain import values
from orchestrator.domain.option import Option, OptionGroup


class TrainingOptions(OptionGroup):
    epoch_samples: Annotated[
        int | None,
        Option(
            values.whole(1, 10**15),
            "N",
            "The number of samples in the epoch whose time the training task projects.",
            default_note="the size of the model's usual data set",
            manual="training.md",
        ),
    ] = None


OPTIONS = TrainingOptions
