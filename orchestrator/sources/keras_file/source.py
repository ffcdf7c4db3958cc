"""Finds a Keras file. It is loaded only in workers."""

import os
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Cost, Model, UserFiles
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.sources.keras_file import archive, compiled_loss
from orchestrator.sources.tensorflow_source import CONVERTER, TensorFlowSource
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest

# The user's file, beside the model, that defines its custom layers and functions.
CUSTOM_OBJECTS = "custom_objects.py"
_HDF5_SIGNATURE = b"\x89HDF"


def _is_hdf5(file: Path) -> bool:
    """Judged by content, since TensorFlow before 2.13 wrote HDF5 under the name .keras too."""
    with file.open("rb") as opened:
        return opened.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE


def _default_sizes(shapes: list[list[Any]]) -> dict[str, Any]:
    """The batch size and the size of the images, where the model fixes them."""
    sizes = {}
    match shapes:
        case [[int(batch), *_], *_] if batch > 0:
            sizes["batch"] = batch
    match shapes:
        case [[_, int(height), int(width), 3]] if height == width:
            sizes["image_size"] = height
    return sizes


def _code_beside(file: Path) -> dict[str, Path]:
    """custom_objects.py and the modules beside it, which it may import. Without it, nothing."""
    paths = {path.name: hostpaths.followed(path) for path in sorted(file.parent.glob("*.py"))}
    code = {name: p for name, p in paths.items() if p.is_file() and os.access(p, os.R_OK)}
    return code if CUSTOM_OBJECTS in code else {}


def _check_code(config: dict[str, Any], trusted: bool, has_custom_objects: bool) -> None:
    classes = archive.custom_classes(config)
    if classes and not (trusted and has_custom_objects):
        raise UsageError(
            f"it needs the code of {', '.join(classes[:5])!s:.200}. Define or import that in "
            f"{CUSTOM_OBJECTS} beside the file, and give --trust-remote-code"
        )
    if archive.has_lambda(config) and not trusted:
        raise UsageError(
            "it holds Python code, in a Lambda layer. If you trust it, add --trust-remote-code"
        )


class KerasFile(TensorFlowSource):
    format = "keras"
    description = "a Keras file"
    suffix = (".keras", ".h5", ".hdf5")

    def read(self, given: str, file: Path, member: str | None) -> Model:
        if member is not None:
            raise UsageError("a Keras file has no factory. Give its path alone")
        if file.name.lower().endswith(".weights.h5"):
            raise UsageError(
                "it holds weights without their model. Load them into the model, and save that "
                "with model.save('NAME.keras')"
            )
        content = hostpaths.followed(file)
        is_hdf5 = _is_hdf5(content)
        if is_hdf5:
            shapes, compiled = [], compiled_loss.settings_in_hdf5(content)
        else:
            config = archive.read_config(content)
            shapes, compiled = archive.input_shapes(config), config.get("compile_config")
        # Keras chooses its reader by the ending of the name.
        loading: dict[str, Any] = {"keras_file": "model.h5" if is_hdf5 else "model.keras"}
        if loss := compiled_loss.described(compiled):
            loading["compiled_loss"] = loss
        return Model(
            name=file.name,
            about=given,
            reference="tensorflow",
            format="keras",
            file=UserFiles(shown=given, path=file, sha256=file_digest(content)),
            requirements=[CONVERTER],
            loading=loading,
            cost=Cost(parameters=content.stat().st_size // 4),
            **_default_sizes(shapes),
        )

    def find_with(self, given: str, options: Options) -> Model:
        model, trusted = self.find(given), options.trust_remote_code
        assert model.file
        content = hostpaths.followed(model.file.path)
        code = _code_beside(model.file.path) if trusted else {}
        if not _is_hdf5(content):
            try:
                _check_code(archive.read_config(content), trusted, bool(code))
            except UsageError as error:
                raise UsageError(f"--model: cannot use {given}: {error}.") from None
        surroundings = digest({n: file_digest(path) for n, path in code.items()}) if code else None
        sha256 = digest(model.file.sha256, surroundings)
        loading = model.loading | {"trusted": trusted, "sha256": sha256}
        return model.model_copy(update={"loading": loading, "surroundings": surroundings})

    def files(self, model: Model) -> dict[str, Path]:
        assert model.file
        code = _code_beside(model.file.path) if model.surroundings else {}
        return {model.loading["keras_file"]: hostpaths.followed(model.file.path)} | code


SOURCE = KerasFile()
