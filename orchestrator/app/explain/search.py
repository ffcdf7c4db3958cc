"""Narrows down the first layer whose value parts from the reference."""

from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.analysis import outputs
from orchestrator.analysis.check import Tensors
from orchestrator.analysis.comparators.base import Rules
from orchestrator.analysis.outputs import MismatchError
from orchestrator.app.explain.probes import ExposedLayer, Probe, Prober
from orchestrator.domain.explanation import LayerName, Search
from orchestrator.domain.fixture import Fixture, Mismatch

# A layer may err by this multiple of what rounding does to the reference's own value.
_ROUNDING_ROOM = {"fp32": 10}
_USUAL_ROUNDING_ROOM = 3
# A value stands out if it errs this many times as much as the one before it.
_JUMP = 2
_LABEL = "value"


@dataclass(frozen=True)
class Judge:
    """Holds values to the rules of the output check."""

    fixture: Fixture
    rules: Rules
    # The check's finding for the model's own outputs, or None if they are right.
    fault_in: Callable[[dict[str, Tensors]], MismatchError | None]

    def error_of(self, layer: ExposedLayer, probe: Probe, which: str) -> float:
        """The layer's error. Raises MismatchError if rounding does not explain it."""
        key, rules = layer.key, self.rules
        room = _ROUNDING_ROOM.get(rules.arithmetic, _USUAL_ROUNDING_ROOM)
        as_output: dict[str, object] = {
            "comparators": {key: "masked_values" if layer.is_real else "integers"},
            "large_above": {key: layer.large_above} if layer.large_above else {},
            "output_labels": {key: _LABEL},
            **{"exact_rows": [], "sets": [], "branch": None},
        }
        return outputs.compare(
            {"a": probe.values[which]},
            {"a": {key: probe.reference[key]}, "a-rounding": probe.rounding},
            self.fixture.model_copy(update=as_output),
            Rules(
                rules.precision, rules.arithmetic, max(rules.tolerance, room * layer.rounding_error)
            ),
        )


def _name(layer: LayerName | None) -> LayerName | None:
    return layer and LayerName(name=layer.name, kind=layer.kind, description=layer.description)


def _fault_in_words(error: MismatchError) -> str:
    """Completes a sentence about the layer's value. The check's own begins with its label."""
    beginning, _, fault = error.reason.partition(f" {_LABEL} ")
    return fault if beginning.startswith("its") else f"is no tensor {fault}"


def first_wrong_layer(prober: Prober, judge: Judge, mismatch: Mismatch) -> Search:
    """Exposes as many layers as fit, then those between the last right and first wrong one."""
    start, stop, right_error = 0, None, 0.0
    right: ExposedLayer | None = None
    wrong: tuple[ExposedLayer, MismatchError] | None = None
    while True:
        probe = prober(start, stop)
        if not probe.listing.count and not probe.listing.last:
            note = "The model has no submodules that take hooks, so it has no layers to compare."
            return Search(finding="not_searched", notes=[note])
        if not (fault := judge.fault_in(probe.values)):
            return Search(finding="vanishes")
        stop = probe.listing.count if stop is None else stop
        for layer in probe.listing.exposed:
            try:
                right_error, right = judge.error_of(layer, probe, mismatch.input), layer
                start = layer.position + 1
            except MismatchError as error:
                wrong, stop = (layer, error), layer.position
                break
        if start >= stop or not probe.listing.exposed:
            break
    if wrong:
        layer, error_found = wrong
        return Search(
            finding="layer",
            layer=_name(layer),
            layer_reason=_fault_in_words(error_found),
            layer_mismatch=error_found.mismatch.model_copy(update={"input": mismatch.input}),
            last_right=_name(right),
        )
    is_whole_output_wrong = fault.error is not None and fault.error > judge.rules.tolerance
    if is_whole_output_wrong and (fault.error or 0) < _JUMP * right_error:
        return Search(finding="gradual")
    last = _name(probe.listing.last)
    return Search(
        finding="layer" if last else "after_last_layer", layer=last, last_right=_name(right)
    )
