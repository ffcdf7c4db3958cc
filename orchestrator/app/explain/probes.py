"""Has a model's intermediate values computed, by the reference and by what is under suspicion."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from orchestrator.analysis.check import Tensors, arithmetic
from orchestrator.app.benchmark.rebuilding import RebuiltCell
from orchestrator.domain import limits
from orchestrator.domain.explanation import LayerName
from orchestrator.domain.fixture import Mismatch
from orchestrator.domain.model_source import source_of
from orchestrator.measure import answers, single_pass
from orchestrator.measure.prepared_cell import PreparedCell

# The values that are exposed at once. In float64 they take 160 MB, and several copies are made.
MOST_VALUES = 20_000_000
_ONNX, _TORCH = "workloads.explain.onnx_layers", "workloads.explain.torch_layers"


class ExposedLayer(LayerName):
    key: str
    # Its place among all of the model's layers, in the order in which they are computed.
    position: int
    is_real: bool
    # The error that rounding to the case's precision causes in the reference's own value.
    rounding_error: float
    large_above: float | None


class Listing(BaseModel):
    """layers.json, which workloads/explain/probe.py writes."""

    # The number of the model's layers, whether they are exposed or not.
    count: int
    exposed: list[ExposedLayer]
    # The layer that gives the wrong output itself, if one does.
    last: LayerName | None


@dataclass(frozen=True)
class Probe:
    listing: Listing
    reference: Tensors
    rounding: Tensors
    # The model's outputs and the exposed layers' values, by the name of the input.
    values: dict[str, Tensors]


# Exposes layers whose positions are from the first number up to the second, or up to the end.
Prober = Callable[[int, int | None], Probe]


class Probes:
    """The ways in which to expose the layers of one cell's model."""

    def __init__(self, cell: RebuiltCell, mismatch: Mismatch, log: Path) -> None:
        self._cell, self._mismatch, self._log = cell, mismatch, log
        fixture = cell.prepared.fixture
        # Thinning suits only the model's own outputs.
        whole = replace(fixture, model=fixture.model.model_copy(update={"thinning": 1}))
        self._prepared = replace(cell.prepared, fixture=whole)

    def _in_reference_environment(self) -> PreparedCell:
        context, model = self._cell.context, self._prepared.fixture.model
        framework = context.request.catalog.frameworks[model.reference]
        site, path = context.sites.reference(model.name), next(iter(framework.paths))
        return replace(self._prepared, framework=framework, site=site, path=path, converted=None)

    def _with_onnx_package(self) -> PreparedCell:
        is_onnx = source_of(self._prepared.fixture.model).is_onnx
        if not is_onnx and "onnx" in self._prepared.site.environment.packages:
            return self._prepared
        return self._in_reference_environment()

    def _run(self, prepared: PreparedCell, module: str, action: str, **details: object) -> Path:
        request = {
            "action": action,
            "output": self._mismatch.output,
            "input": self._mismatch.input,
            "arithmetic": arithmetic(prepared.cell.case),
            "most_values": MOST_VALUES,
            **{"start": 0, "stop": None, "keys": []} | details,
        }
        files = {"request.json": request}
        return single_pass.run_program(prepared, ["-m", module], "probed", self._log, files)

    def _values_in(self, out: Path) -> dict[str, Tensors]:
        values = {which: single_pass.tensors(out / f"values-{which}.safetensors") for which in "ab"}
        shutil.rmtree(out)
        return values

    def _probe(self, out: Path, compute: Callable[[list[str]], dict[str, Tensors]]) -> Probe:
        """Reads what the action `reference` wrote, and has the same layers computed otherwise."""
        try:
            text = answers.content(out / "layers.json", limits.RECORD_BYTES)
            listing = Listing.model_validate_json(text)
        except ValueError:
            raise answers.malformed("layers.json") from None
        reference, rounding = (
            single_pass.tensors(out / f"{name}.safetensors") for name in ("reference", "rounding")
        )
        values = compute([layer.key for layer in listing.exposed])
        shutil.rmtree(out)
        return Probe(listing, reference, rounding, values)

    def evaluated(self, onnx: Path | None) -> dict[str, Tensors]:
        """The outputs of the graph in this folder, on ONNX's reference operators."""
        evaluator = replace(self._with_onnx_package(), onnx=onnx)
        return self._values_in(self._run(evaluator, _ONNX, "evaluate"))

    def engine_against_graph(self, start: int, stop: int | None) -> Probe:
        out = self._run(self._with_onnx_package(), _ONNX, "reference", start=start, stop=stop)

        def in_engine(_: list[str]) -> dict[str, Tensors]:
            exposed = replace(self._prepared, onnx=out / "exposed", converted=None)
            exposed = self._cell.preparation.races.on_path(exposed, exposed.path)
            try:
                return single_pass.outputs_of(exposed, self._log)
            finally:
                # Nothing will ask the cache for this conversion again.
                if exposed.converted:
                    shutil.rmtree(exposed.converted, ignore_errors=True)

        return self._probe(out, in_engine)

    def export_against_module(self, start: int, stop: int | None) -> Probe:
        defining = self._in_reference_environment()

        def in_export(keys: list[str]) -> dict[str, Tensors]:
            return self.evaluated(self._run(defining, _TORCH, "export", keys=keys) / "exposed")

        out = self._run(defining, _TORCH, "reference", start=start, stop=stop)
        return self._probe(out, in_export)

    def path_against_module(self, start: int, stop: int | None) -> Probe:
        def on_path(keys: list[str]) -> dict[str, Tensors]:
            return self._values_in(self._run(self._prepared, _TORCH, "path", keys=keys))

        defining = self._in_reference_environment()
        out = self._run(defining, _TORCH, "reference", start=start, stop=stop)
        return self._probe(out, on_path)
