"""Frameworks and models, as their manifests under workloads/ describe them."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from orchestrator.domain.errors import unknown

# What `all` stands for. Part of the public contract: it never grows.
ALL = ("opennn", "pytorch", "tensorflow")


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PathSpec(Spec):
    about: str
    devices: list[str] = ["cpu", "cuda"]
    # Handed to the worker as they are.
    settings: dict[str, Any] = {}
    env: dict[str, str] = {}


class Flavour(Spec):
    """One environment of a framework: for the CPU alone, or with CUDA."""

    requirements: list[str]
    download_gb: float
    disk_gb: float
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


class Framework(Spec):
    name: str
    title: str
    aliases: list[str] = []
    version: str | None = None
    # The Python distributions, any one of which is the framework.
    distributions: list[str] = []
    command: list[str]
    env: dict[str, str] = {}
    models: list[str]
    precisions: dict[str, list[str]]
    flavours: dict[str, Flavour]
    installation: InstallationSpec | None = None
    paths: dict[str, PathSpec]
    candidates: dict[str, list[str]]


class Model(Spec):
    name: str
    about: str
    # The framework in whose environment the fixture is made.
    reference: str
    bytes_per_pixel: int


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
        for model in self.models.values():
            if name.replace("-", "").replace("_", "") == model.name.replace("-", ""):
                return model
        raise unknown("model", name, self.models)
