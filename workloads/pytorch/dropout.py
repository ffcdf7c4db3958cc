"""Switches a module's dropout off and on, and leaves the rest of it in training mode."""

from collections.abc import Iterator

from torch import nn


def _rate_names(module: nn.Module) -> Iterator[str]:
    """Layers name their rates `p`, or `dropout`, `attention_dropout`, `drop_prob` and the like."""
    kind = type(module).__name__
    has_p = any(word in kind for word in ("Drop", "StochasticDepth", "Attention"))
    for name, value in vars(module).items():
        if (
            isinstance(value, float)
            and 0 < value < 1
            and ("drop" in name or (has_p and name == "p"))
        ):
            yield name


class Dropouts:
    def __init__(self, model: nn.Module) -> None:
        self._rates = [
            (module, name, getattr(module, name))
            for module in model.modules()
            for name in _rate_names(module)
        ]

    def switch(self, on: bool) -> None:
        for module, name, rate in self._rates:
            setattr(module, name, rate if on else 0.0)

    @property
    def highest(self) -> float:
        """The highest rate that applies now."""
        rates = (getattr(module, name) for module, name, _ in self._rates if module.training)
        return float(max(rates, default=0))
