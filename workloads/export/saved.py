"""What the script of an exported cell must know of the model's files."""

from dataclasses import dataclass, field

from workloads.harness.tensors import Tensors


@dataclass(frozen=True)
class Saved:
    # The kind of files, which decides how the script loads them.
    format: str
    # Input `a` as the saved model takes it, in the order of its arguments.
    inputs: Tensors
    # The names of the outputs in order, if the saved model does not name them itself.
    outputs: list[str] = field(default_factory=list)
    # The modules that must be imported before the model can be loaded, besides the framework.
    imports: list[str] = field(default_factory=list)
    # The environment variables that the worker sets itself.
    environment: dict[str, str] = field(default_factory=dict)
    # Further values for the script to read.
    settings: dict[str, object] = field(default_factory=dict)
    # How the saved model differs from the one that was measured.
    notes: list[str] = field(default_factory=list)
