"""Finds an ONNX file, with the files that hold its weights."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Cost, Model, UserFiles
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import Case
from orchestrator.sources.file_source import FileSource
from orchestrator.sources.onnx_file import shapes
from orchestrator.sources.onnx_file.signature import Shape, signature
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest


def _fixed_image_size(inputs: list[Shape]) -> int | None:
    match inputs:
        case [[_, 3, int(height), int(width)]] if height == width:
            return height
    return None


def _default_batch(inputs: list[Shape]) -> int:
    first_axes = [shape[0] for shape in inputs if len(shape) > 1]
    return first_axes[0] if first_axes and isinstance(first_axes[0], int) else 1


class OnnxFile(FileSource):
    format = "onnx"
    description = "an ONNX file"
    suffix = ".onnx"
    is_onnx = True

    def read(self, given: str, file: Path, member: str | None) -> Model:
        if member is not None:
            raise UsageError("an ONNX file has no factory. Give its path alone")
        declared = signature(file)
        names = (file.name, *declared.data_files)
        files = [hostpaths.followed(file.parent / name) for name in names]
        return Model(
            name=file.name,
            about=given,
            reference="onnxruntime",
            format="onnx",
            file=UserFiles(shown=given, path=file, sha256=digest(list(map(file_digest, files)))),
            data_files=declared.data_files,
            inputs=declared.inputs,
            loading={"computes_in": declared.computes_in} if declared.computes_in else {},
            batch=_default_batch(list(declared.inputs.values())),
            image_size=_fixed_image_size(list(declared.inputs.values())),
            cost=Cost(parameters=sum(path.stat().st_size for path in files) // 4),
        )

    def axis_names(self, model: Model) -> list[str]:
        return shapes.dynamic_axes(model)

    def batch_axes(self, model: Model) -> set[str]:
        return shapes.batch_axes(model)

    def has_dynamic_batch(self, model: Model) -> bool:
        return shapes.has_dynamic_batch(model)

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        return {"axes": {}, "shapes": shapes.shapes(model, case, axes)}

    def folder_for_reference(self, model: Model, staging: Path) -> Path:
        """The files are copied, since they may be links that lead out of any mounted folder."""
        assert model.file
        for name in (model.file.path.name, *model.data_files):
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(hostpaths.followed(model.file.path.parent / name), staging / name)
        return staging


SOURCE = OnnxFile()
