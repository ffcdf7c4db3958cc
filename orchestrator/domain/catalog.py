"""Frameworks and models, as their manifests under workloads/ describe them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from orchestrator.domain.errors import unknown

# What `all` stands for. Part of the public contract: it never grows.
ALL = ("opennn", "pytorch", "tensorflow")

# An ONNX file, or a Python function that makes a PyTorch module.
Format = Literal["onnx", "torch"]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PathSpec(Spec):
    about: str
    devices: list[str] = ["cpu", "cuda"]
    # The path runs these alone, and they run by no path that names none.
    precisions: list[str] = []
    # Handed to the worker as they are.
    settings: dict[str, Any] = {}
    env: dict[str, str] = {}


class Flavour(Spec):
    """One environment of a framework: for the CPU alone, or with CUDA."""

    requirements: list[str]
    download_gb: float
    disk_gb: float
    # Dependencies that are left out of the lock.
    without: list[str] = []
    # These two follow from the lock's CUDA runtime, where it has one.
    cuda: int | None = None
    base: str | None = None


class Sign(Spec):
    """Words in a file under a prefix."""

    file: str
    holds: str
    otherwise: str = ""


class Package(Spec):
    name: str
    # Globs under a prefix: one that shows the package is there, and those of all its files.
    marker: str
    files: list[str]


class InstallationSpec(Spec):
    """A library that the user brings. The first package is the library's own."""

    compile: str
    library: str
    requires: Sign
    cuda_if: Sign
    packages: list[Package]


class Converter(Spec):
    """A program that turns a fixture's model into what the framework loads."""

    command: list[str]
    precisions: list[str]
    # Those of a path's settings that change what it writes.
    settings: list[str] = []


class Brought(Spec):
    """Files of the user's."""

    # As the user knows it, and where this process finds it.
    shown: str
    path: Path
    sha256: str


class Framework(Spec):
    name: str
    title: str
    aliases: list[str] = []
    version: str | None = None
    # The Python distributions, any one of which is the framework.
    distributions: list[str] = []
    command: list[str]
    env: dict[str, str] = {}
    # Those that it has a definition of. One that reads ONNX gets any other exported.
    models: list[str] = []
    reads: list[Format] = []
    converter: Converter | None = None
    # Programs that write a model as ONNX, and that time the library's largest products.
    exporter: list[str] | None = None
    ceiling: list[str] | None = None
    profiler: str | None = None
    precisions: dict[str, list[str]]
    flavours: dict[str, Flavour]
    installation: InstallationSpec | None = None
    paths: dict[str, PathSpec]
    candidates: dict[str, list[str]]
    # From --contender-dir.
    folder: Brought | None = None

    def needs_onnx(self, model: "Model") -> bool:
        defined = model.name in self.models or model.format in self.reads
        return "onnx" in self.reads and (model.format == "onnx" or not defined)

    def runs(self, model: "Model") -> bool:
        return model.name in self.models or model.format in self.reads or "onnx" in self.reads

    def paths_for(self, precision: str) -> list[str]:
        own = [name for name, path in self.paths.items() if precision in path.precisions]
        return own or [name for name, path in self.paths.items() if not path.precisions]

    def candidates_for(self, device_kind: str, precision: str) -> list[str]:
        able = self.paths_for(precision)
        return [name for name in self.candidates.get(device_kind, []) if name in able]


class Model(Spec):
    name: str
    about: str
    # The framework in whose environment the fixture is made.
    reference: str
    image_size: int | None = None
    batch: int = 1
    # A generous guess at one worker's memory beyond the framework's own.
    bytes_per_pixel: int = 0
    bytes_at_rest: int = 0
    # For the user's own: its file, those that it keeps weights in, and a factory's name.
    format: Format | None = None
    file: Brought | None = None
    data_files: list[str] = []
    # An ONNX file's, with a name for each dynamic axis.
    inputs: dict[str, list[int | str]] = {}
    factory: str | None = None
    # Changes with the files beside a factory's.
    surroundings: str | None = None


class Catalog(Spec):
    frameworks: dict[str, Framework]
    models: dict[str, Model]
    probe: Flavour

    def framework(self, name: str) -> Framework:
        for framework in self.frameworks.values():
            if name in (framework.name, *framework.aliases):
                return framework
        raise unknown("framework", name, self.frameworks)

    def model(self, name: str) -> Model:
        plain = name.lower().replace("-", "").replace("_", "")
        for model in self.models.values():
            if plain == model.name.replace("-", "") or (model.file and name == model.file.shown):
                return model
        raise unknown("model", name, (*self.models, "FILE.onnx", "FILE.py:FACTORY"))
