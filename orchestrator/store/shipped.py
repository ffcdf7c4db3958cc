"""What ships with Fairlap beside its code: docker/, workloads/ and suites/."""

import os
from pathlib import Path
from typing import Any

import yaml

from orchestrator.domain.catalog import NETWORK, Catalog, Spec
from orchestrator.domain.published import Published, VendorTable

PROBE_MANIFEST = "probe/environment.yaml"
_PACKAGE = Path(__file__).resolve().parent.parent


class ImageSpec(Spec):
    """The `image` key of a manifest: what the shared Dockerfile does for that framework."""

    # The apt packages to install besides Python.
    system_packages: tuple[str, ...] = ()
    # The build fails unless these Python modules can be imported. By default it tries NumPy.
    imports: tuple[str, ...] = ()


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


def has_unversioned_harness() -> bool:
    """Whether FAIRLAP_DATA_DIR names a copy of workloads/ from before the protocol had versions."""
    return not (workloads() / "harness/protocol.py").exists()


def image_spec(manifest: str) -> ImageSpec:
    """Reads the `image` key of a manifest, whose path is given relative to workloads/."""
    content = yaml.safe_load((workloads() / manifest).read_bytes())
    return ImageSpec.model_validate(content.get("image", {}))


def _catalog_entry(manifest: Path) -> dict[str, Any]:
    """A manifest without its `image` key, which only the Docker runtime needs."""
    content = yaml.safe_load(manifest.read_bytes())
    return {key: value for key, value in content.items() if key != "image"}


def _lacks_network(framework: str, model: dict[str, Any]) -> bool:
    """A network's folder has a file for each framework that defines it."""
    file = workloads() / "models" / model["family"] / f"{framework}.py"
    return model["definition"] == NETWORK and not file.exists()


def _framework(manifest: Path, models: dict[str, Any]) -> dict[str, Any]:
    """A framework's manifest, with every model added that its models/ folder defines."""
    framework = {"name": manifest.parent.name, **_catalog_entry(manifest)}
    modules = {path.stem for path in manifest.parent.glob("models/*")}
    defined = [
        name
        for name, model in models.items()
        if model["definition"] in modules and not _lacks_network(manifest.parent.name, model)
    ]
    return framework | {"models": [*framework.get("models", ()), *defined]}


def catalog() -> Catalog:
    models = {
        name: {"name": name, "family": path.parent.name, "definition": path.parent.name} | model
        for path in sorted(workloads().glob("models/*/models.yaml"))
        for name, model in yaml.safe_load(path.read_bytes()).items()
    }
    manifests = sorted(workloads().glob("*/manifest.yaml"))
    return Catalog.model_validate(
        {
            "frameworks": {path.parent.name: _framework(path, models) for path in manifests},
            "models": models,
            "probe": _catalog_entry(workloads() / PROBE_MANIFEST),
        }
    )


def suites() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in (root() / "suites").glob("[!.]*.yaml")))


def _as_one_of_several(table: VendorTable, by_design: list[str]) -> VendorTable:
    """Among other tables, its departures have to say what they are about."""
    models = " and ".join(dict.fromkeys(row.model for row in table.rows))
    return table.model_copy(
        update={"by_design": [f"{models} {table.task}: {'; '.join(by_design)}"]}
    )


def published(suite: str) -> Published | None:
    """The figures to show beside a suite's. Its file may name others, whose `table` it includes."""
    path = root() / "suites/figures" / f"{suite}.yaml"
    if not path.exists():
        return None
    content = yaml.safe_load(path.read_bytes())
    included = filter(None, map(published, content.pop("includes", ())))
    figures = Published.model_validate(content)
    tables = [_as_one_of_several(other.table, other.by_design) for other in included if other.table]
    return figures.model_copy(update={"tables": [*figures.tables, *tables]})
