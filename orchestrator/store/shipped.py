"""What ships with Fairlap beside its code: docker/, workloads/ and suites/."""

import os
from pathlib import Path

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


def catalog() -> Catalog:
    def named(pattern: str) -> dict[str, object]:
        return {
            path.parent.name: {"name": path.parent.name, **yaml.safe_load(path.read_bytes())}
            for path in sorted(workloads().glob(pattern))
        }

    return Catalog.model_validate(
        {
            "frameworks": named("*/manifest.yaml"),
            "models": named("models/*/model.yaml"),
            "probe": yaml.safe_load((workloads() / "probe/environment.yaml").read_bytes()),
        }
    )


def suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted((root() / "suites").glob("*.yaml"))}


def published(suite: str) -> Published | None:
    path = root() / "suites/figures" / f"{suite}.yaml"
    return Published.model_validate(yaml.safe_load(path.read_bytes())) if path.exists() else None
