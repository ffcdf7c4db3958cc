"""Fixtures: made once in the reference's environment, then kept in the cache."""

import json
import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from orchestrator.analysis.check import Tensors
from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.options import Options
from orchestrator.domain.records import Fixture
from orchestrator.domain.work import Case, CellError, Status
from orchestrator.inputs import datasets
from orchestrator.inputs.weights import Weights
from orchestrator.plan.shapes import shapes
from orchestrator.runtimes.process import Launch, Mount
from orchestrator.runtimes.runtime import Site, Workshop
from orchestrator.store import hostpaths, shipped
from orchestrator.store.files import digest, file_digest, folder_digest

_DEFAULT_CLASSES = 10
# The float64 reference covers this many pixels of each batch: all of the default case's.
_REFERENCE_PIXELS = 128 * 32 * 32
_FEWEST_ROWS = 8
_MOST_SAMPLES = 32
_MOST_CLASSIFIED = 128
_FEWEST_TO_CALIBRATE = 32
CALIBRATION = "inputs-calibration.safetensors"


class RefusedModelError(CellError):
    """The user's own model or weights are at fault."""


@dataclass(frozen=True)
class StoredFixture:
    record: Fixture
    folder: Path
    model: Model

    @property
    def shared(self) -> Path:
        """Weights and inputs: all that a worker is given."""
        return self.folder / "shared"

    @cached_property
    def references(self) -> dict[str, Tensors]:
        return {which: load_file(self.folder / f"reference-{which}.safetensors") for which in "ab"}


def _affordable_rows(size: int | None) -> int:
    return min(128, max(_FEWEST_ROWS, _REFERENCE_PIXELS // size**2 if size else 0))


def reference_rows(batch: int, size: int | None) -> list[int]:
    """Spread evenly, with the first row and the last."""
    count = min(batch, _affordable_rows(size))
    return [index * (batch - 1) // max(1, count - 1) for index in range(count)]


@dataclass(frozen=True)
class Fixtures:
    workshop: Workshop
    catalog: Catalog
    options: Options
    weights: Weights | None
    dataset: datasets.Dataset | None
    # Those of the user's own environments, which a factory may import.
    own_packages: list[dict[str, str]]

    def _request(self, case: Case) -> dict[str, Any]:
        model, axes, dataset = self.catalog.models[case.model], self.options.axes, self.dataset
        int8 = case.precision == "int8"
        return {
            "model": case.model,
            "format": model.format,
            "file": model.file and model.file.path.name,
            "factory": model.factory,
            "image_size": case.image_size,
            "axes": axes if model.factory else {},
            "shapes": shapes(model, case, axes) if model.format == "onnx" else {},
            "batch": case.batch,
            "seed": self.options.seed,
            "classes": (dataset and dataset.classes) or _DEFAULT_CLASSES,
            "rows": reference_rows(case.batch, None if model.format else case.image_size),
            "photo_rows": min(case.batch, len(dataset.labels), _MOST_CLASSIFIED) if dataset else 0,
            "calibration_batch": _affordable_rows(case.image_size),
            "int8_batches": math.ceil(_FEWEST_TO_CALIBRATE / case.batch) if int8 else 0,
        }

    def _folder(self, case: Case) -> Path:
        code, model = shipped.workloads(), self.catalog.models[case.model]
        content = digest(
            self._request(case),
            self.weights and self.weights.sha256,
            self.dataset and self.dataset.sha256,
            model.file and (model.file.sha256, model.surroundings),
            folder_digest(code / "reference", code / "models" / case.model),
            model.factory and (file_digest(code / "pytorch/factories.py"), self.own_packages),
        )
        return self.workshop.cache.root / "fixtures" / content[:16]

    def has(self, case: Case) -> bool:
        return self._folder(case).exists()

    def get(self, case: Case, maker: Callable[[], Site], logs: Path) -> StoredFixture:
        """`maker` is called only if the fixture has yet to be made."""
        folder, model = self._folder(case), self.catalog.models[case.model]
        with self.workshop.cache.making(folder.name):
            if not (record := _intact(folder, model)):
                site, out = maker(), self.workshop.temporary("fixture")
                with self.workshop.progress.step("Making the fixture", expected_s=20):
                    facts = self._made(case, out, site, logs / f"fixture-{folder.name}.log")
                record = self._record(case, folder.name, out, facts | {"made_with": site.key})
                (out / "fixture.json").write_text(record.model_dump_json())
                shutil.rmtree(folder, ignore_errors=True)
                folder.parent.mkdir(exist_ok=True)
                out.rename(folder)
        names = {
            "weights": self.weights.name
            if self.weights
            else model.name
            if model.file
            else "seeded",
            "dataset": self.dataset.name if self.dataset else datasets.SYNTHETIC,
        }
        return StoredFixture(record.model_copy(update=names), folder, model)

    def _sources(self, case: Case, request: dict[str, Any], source: Path) -> dict[str, Mount]:
        """Puts the user's files where the maker finds them."""
        model = self.catalog.models[case.model]
        source.mkdir()
        if self.weights:
            shutil.copyfile(self.weights.file, source / "weights")
        if self.dataset:
            count = max(request["calibration_batch"], request["int8_batches"] * case.batch)
            batches = {"a": case.batch, "b": case.batch, "calibration": count}
            datasets.write_batches(self.dataset, batches, case.image_size or 0, source)
        if not model.file:
            return {}
        if model.factory:
            return {"model": Mount(model.file.path.parent)}
        # Copied, since they may be links that lead out of any folder that could be mounted.
        for name in (model.file.path.name, *model.data_files):
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(hostpaths.followed(model.file.path.parent / name), source / name)
        return {"model": Mount(source)}

    def _made(self, case: Case, out: Path, site: Site, log: Path) -> dict[str, Any]:
        request, model = self._request(case), self.catalog.models[case.model]
        (out / "request.json").write_text(json.dumps(request))
        launch = Launch(
            ["{python}", "-m", "workloads.reference"],
            log,
            env=self.catalog.frameworks[model.reference].env,
            mounts=self._sources(case, request, out / "source")
            | {"out": Mount(out, True), "cache": Mount(self.workshop.temporary("cache"), True)},
        )
        try:
            with site.start(launch) as process:
                facts = process.expect("made", self.options.timeout)
        except CellError as error:
            reason = f"the fixture could not be made: {error.reason} (log: logs/{log.name})"
            raise CellError(error.status, reason, error.outside) from None
        shutil.rmtree(out / "source")
        if facts.get("other_input_error", 1) < 1e-3:
            facts["refusal"] = (
                "two inputs give the same output, so no check could tell a worker that ignores "
                "its input. Give other weights, or more varied inputs"
            )
        if refusal := facts.get("refusal"):
            name = model.file.shown if model.file else model.name
            raise RefusedModelError(Status.FAILED, f"cannot use {name}: {refusal}")
        return facts

    def _record(self, case: Case, name: str, out: Path, facts: dict[str, Any]) -> Fixture:
        model, dataset = self.catalog.models[case.model], self.dataset
        # A local worker has no read-only mount to hold it.
        for file in (out / "shared").iterdir():
            file.chmod(0o444)
        if (classes := facts["classes"]) and dataset and (self.weights or model.file):
            truth = dataset.truth(classes["count"])
            classes |= {"meaningful": True, "labels": truth and truth[: len(classes["rows"])]}
        return Fixture(
            id=name,
            weights="",
            dataset="",
            sha256=_digests(out, model),
            samples=dataset.labels[: min(case.batch, _MOST_SAMPLES)] if dataset else [],
            **facts,
        )


def _digests(folder: Path, model: Model) -> dict[str, str]:
    code = {model.file.path.name: model.file.sha256} if model.file and model.factory else {}
    return code | {path.name: file_digest(path) for path in sorted((folder / "shared").iterdir())}


def _intact(folder: Path, model: Model) -> Fixture | None:
    try:
        record = Fixture.model_validate_json((folder / "fixture.json").read_bytes())
        return record if record.sha256 == _digests(folder, model) else None
    except (OSError, ValueError):
        return None
