"""Finds a SavedModel, by its folder or as FOLDER/saved_model.pb[:SIGNATURE]."""

from pathlib import Path

from orchestrator.domain.catalog import Cost, Model, UserFiles
from orchestrator.domain.errors import UsageError
from orchestrator.sources.file_source import check_is_not_a_pointer
from orchestrator.sources.tensorflow_source import CONVERTER, TensorFlowSource
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest, source_files

_GRAPH = "saved_model.pb"


def _is_its_folder(given: str) -> bool:
    return given.startswith("/") and hostpaths.reach(Path(given, _GRAPH)).is_file()


def _files(folder: Path) -> dict[str, Path]:
    paths = [folder / _GRAPH, *source_files(folder / "variables"), *source_files(folder / "assets")]
    return {str(path.relative_to(folder)): hostpaths.followed(path) for path in paths}


class SavedModel(TensorFlowSource):
    format = "saved_model"
    description = "a SavedModel"
    suffix = ".pb"

    def claims(self, given: str) -> bool:
        return super().claims(given) or _is_its_folder(given)

    def anchored(self, given: str, beside: str | None) -> str:
        return given if _is_its_folder(given) else super().anchored(given, beside)

    def find(self, given: str) -> Model:
        if not _is_its_folder(given):
            return super().find(given)
        model = super().find(str(Path(given, _GRAPH)))
        assert model.file
        file = model.file.model_copy(update={"shown": given})
        return model.model_copy(update={"about": given, "file": file})

    def read(self, given: str, file: Path, member: str | None) -> Model:
        if file.name != _GRAPH:
            raise UsageError(
                "a frozen graph does not say which its inputs and outputs are. Give the folder of "
                "a SavedModel, or convert it to ONNX"
            )
        files = _files(file.parent)
        for name, path in files.items():
            check_is_not_a_pointer(path, name)
        sha256 = digest({name: file_digest(path) for name, path in files.items()})
        return Model(
            name=f"{file.parent.name}/{_GRAPH}" + (f":{member}" if member else ""),
            about=given,
            reference="tensorflow",
            format="saved_model",
            file=UserFiles(shown=given, path=file, sha256=sha256),
            requirements=[CONVERTER],
            loading={"signature": member or None, "sha256": sha256},
            cost=Cost(parameters=sum(path.stat().st_size for path in files.values()) // 4),
        )

    def files(self, model: Model) -> dict[str, Path]:
        assert model.file
        return _files(model.file.path.parent)


SOURCE = SavedModel()
