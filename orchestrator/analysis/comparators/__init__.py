"""Comparators, each of which holds one kind of output against its reference.

A fixture names a comparator for each output that the default one does not suit. docs/check.md gives
the reasons for their rules.
"""

from orchestrator.analysis.comparators.base import Comparator
from orchestrator.analysis.comparators.discrete import Indices, Integers
from orchestrator.analysis.comparators.real import MaskedValues, NearZero, RealValues
from orchestrator.analysis.comparators.real import relative_error as relative_error

DEFAULT_COMPARATOR = "real_values"
COMPARATORS: dict[str, Comparator] = {
    DEFAULT_COMPARATOR: RealValues(),
    "masked_values": MaskedValues(),
    "near_zero": NearZero(),
    "integers": Integers(),
    "indices": Indices(),
}
