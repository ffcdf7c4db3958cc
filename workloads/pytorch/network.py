"""What a family's pytorch.py defines: a subclass of Network, and `build(spec)`, which makes one."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from torch import Tensor, nn

from workloads.harness.tensors import Array, Tensors


class Network(nn.Module):
    """A built-in model that is written as a PyTorch module.

    `forward` takes the tensors that `inputs` names, and returns a tuple. The first axis of every
    input is the batch, and in inference that of every output too. The first output must come
    straight from a matrix multiplication or a convolution, since its type tells the precision.

    The fixture holds the floating-point tensors of `state_dict`, so constants belong in buffers
    that are not persistent. Inputs and buffers in float64 keep that type in every precision.
    """

    inputs: Sequence[str]
    # Only inference needs them.
    outputs: Sequence[str] = ()
    # The submodule whose output the reference sets to zero, to learn how large a fault's error is.
    faulty_layer: str = ""
    # For each table of which a pass reads only a few rows: the input that holds its indices, and
    # their column. Such a table has sparse gradients.
    tables: Mapping[str, tuple[str, int]] = MappingProxyType({})
    # Whether `forward` reads the values of a tensor, so that FLOPs cannot be counted from shapes.
    reads_values = False

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        """The loss of what `forward` returned, which by then is in fp32 or float64.

        It may use no parameter, and it must stay the same if every row of the batch is repeated.
        """
        raise NotImplementedError

    def adjust_seeded_weights(self) -> None:
        """Rescales the seeded weights in place, so that a fault stands well clear of rounding."""

    def rewrite(self) -> None:
        """Changes the loaded network into a faster one that computes the same.

        Neither the reference nor the paths `eager` and `stock` call it. In training, the
        parameters must keep their names and shapes.
        """

    def checked(self, inputs: Tensors, output: Array) -> Array | None:
        """A mask of the output's values that mean something, or None if all do."""
        return None

    def counts(self, batch: Tensors) -> dict[str, float]:
        """Counts with which the work grows, as means for one sample, by their names in words."""
        return {}

    def stored(self) -> dict[str, Tensor]:
        """The tensors that the fixture holds. One that is tied appears under its first name."""
        first_names: dict[int, tuple[str, Tensor]] = {}
        for name, tensor in self.state_dict(keep_vars=True).items():
            if tensor.is_floating_point():
                first_names.setdefault(id(tensor), (name, tensor))
        return dict(first_names.values())

    @property
    def trained(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
