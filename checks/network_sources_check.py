"""`make check-network-sources`: each built-in network against an independent implementation."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from checks.targets import tell
from orchestrator.store import shipped
from orchestrator.store.cache import Cache

_MOST = 1e-4
_SCRIPTS = Path(__file__).parent / "independent"


def _install(python: Path, *arguments: object) -> None:
    command = [find_uv_bin(), "pip", "install", "-q", "-p", python, *arguments]
    subprocess.run(list(map(str, command)), check=True)


def _check(family: str, python: Path, packages: Path) -> list[bool]:
    if (listed := _SCRIPTS / f"{family}.txt").exists():
        _install(python, "--no-deps", "--target", packages, "-r", listed)
    printed = subprocess.check_output(
        [python, "-m", f"checks.independent.{family}"],
        cwd=_SCRIPTS.parent.parent,
        env=os.environ | {"PYTHONPATH": str(packages)},
    )
    met = []
    for found in json.loads(printed):
        what = f"{found['model']} against {found['against']}"
        if "parameters" in found:
            ours, theirs = found["parameters"], found["their_parameters"]
            met.append(tell(f"{what}: {ours:,} parameters", f"{theirs:,}", ours == theirs))
        said = f"{what}, {found['what']}: {found['error']:.1e}"
        met.append(tell(said, f"under {_MOST:g}", found["error"] < _MOST))
    return met


def main() -> int:
    catalog = shipped.catalog()
    networks = [model for model in catalog.models.values() if model.is_network]
    families = list(dict.fromkeys(model.family for model in networks))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=families, help=", ".join(map(str, families)))
    chosen = parser.parse_args().families
    requirements = {package for model in networks for package in model.requirements}
    with tempfile.TemporaryDirectory(dir=Cache().folder()) as folder:
        python = Path(folder, "bin/python")
        subprocess.run([find_uv_bin(), "venv", "-q", "-p", sys.executable, folder], check=True)
        _install(python, f"torch=={catalog.frameworks['pytorch'].version}", *requirements)
        met = [ok for name in chosen for ok in _check(name, python, Path(folder, name))]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
