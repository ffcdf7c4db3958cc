"""What ships with Fairlap beside its code: docker/, workloads/ and suites/."""

import os
from pathlib import Path
from typing import Any

import yaml

from orchestrator.domain.catalog import Catalog
from orchestrator.domain.published import Published

_PACKAGE = Path(__file__).resolve().parent.parent


def in_wheel() -> bool:
    return root() == _PACKAGE / "data"


def root() -> Path:
    if other := os.environ.get("FAIRLAP_DATA_DIR"):
        return Path(other)
    return _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


def workloads() -> Path:
    return root() / "workloads"


def docker() -> Path:
    return root() / "docker"


def _defined(manifest: Path, models: dict[str, Any]) -> dict[str, Any]:
    """A framework, with every model whose definition is among its modules."""
    found = {"name": manifest.parent.name, **yaml.safe_load(manifest.read_bytes())}
    modules = {path.stem for path in manifest.parent.glob("models/*")}
    defined = [name for name, model in models.items() if model["definition"] in modules]
    return found | {"models": [*found.get("models", ()), *defined]}


def catalog() -> Catalog:
    models = {
        name: {"name": name, "family": path.parent.name, "definition": path.parent.name} | model
        for path in sorted(workloads().glob("models/*/models.yaml"))
        for name, model in yaml.safe_load(path.read_bytes()).items()
    }
    manifests = sorted(workloads().glob("*/manifest.yaml"))
    return Catalog.model_validate(
        {
            "frameworks": {path.parent.name: _defined(path, models) for path in manifests},
            "models": models,
            "probe": yaml.safe_load((workloads() / "probe/environment.yaml").read_bytes()),
        }
    )


def suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted((root() / "suites").glob("[!.]*.yaml"))}


def published(suite: str) -> Published | None:
    path = root() / "suites/figures" / f"{suite}.yaml"
    return Published.model_validate(yaml.safe_load(path.read_bytes())) if path.exists() else None
