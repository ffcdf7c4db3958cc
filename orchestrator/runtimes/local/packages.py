"""Making a recipe's virtual environment, with a Python that its lock has wheels for."""

import sys
from pathlib import Path

from orchestrator.domain.work import Status
from orchestrator.runtimes import conda, uv_tool
from orchestrator.runtimes.network import ADVICE
from orchestrator.runtimes.recipes import Recipe
from orchestrator.runtimes.runtime import BuildError, Workspace
from orchestrator.runtimes.wheels import MissingWheel, missing_wheel

# Locks are resolved for wheels alone. Building from source would take long and most likely fail.
_SYNC = ("pip", "sync", "--require-hashes", "--only-binary", ":all:", "--allow-empty-requirements")


def host_python() -> str:
    return str(Path(sys.executable).resolve())


def _older_pythons() -> list[str]:
    """The versions that locks are resolved for and that precede the host's, newest first."""
    oldest_minor = int(uv_tool.OLDEST_PYTHON.partition(".")[2])
    return [f"3.{minor}" for minor in reversed(range(oldest_minor, sys.version_info.minor))]


class Installer:
    def __init__(self, workshop: Workspace, recipe: Recipe, folder: Path, log: Path) -> None:
        self._network = workshop.network
        self._recipe = recipe
        self._folder = folder
        self._log = log
        self._lock = workshop.temporary("lock") / "requirements.txt"
        self._lock.write_text(recipe.to_install, encoding="utf-8")

    def install(self) -> None:
        """Prefers the host's Python, since uv must download from GitHub one that the host lacks."""
        failure = self._create(host_python()) or self._sync()
        if failure and (missing := missing_wheel(failure)):
            self._create_with_older_python(missing)
            failure = self._sync()
        if failure:
            raise self._error(failure)
        if conda.pins(self._recipe.to_install):
            self._install_from_conda()

    def _install_from_conda(self) -> None:
        done = conda.run(self._network, "install", self._lock, self._folder / conda.FOLDER)
        with self._log.open("a", encoding="utf-8") as log:
            log.write(done.stderr)
        if reason := conda.missing_platform(done.stderr, self._recipe.name):
            raise BuildError(reason, self._log, status=Status.UNAVAILABLE)
        if done.returncode:
            raise self._error(done.stderr, conda.ADVICE)

    def install_on(self, parent: Path) -> None:
        """Makes a layer, which finds the packages of the environment `parent` after its own."""
        if failure := self._create(str(parent / "bin/python")) or self._sync():
            if missing := missing_wheel(failure):
                raise BuildError(missing.reason_in_a_layer, self._log, status=Status.UNAVAILABLE)
            raise self._error(failure)
        (packages,) = parent.glob("lib/python3*/site-packages")
        link = self._folder / packages.relative_to(parent) / "framework.pth"
        link.write_text(f"import site; site.addsitedir({str(packages)!a})\n", encoding="ascii")

    def _create_with_older_python(self, missing: MissingWheel) -> None:
        candidates = [] if missing.platform else _older_pythons()
        version = next(filter(self._has_wheels_for, candidates), None)
        if version is None:
            raise BuildError(missing.reason, self._log, status=Status.UNAVAILABLE)
        if self._create(version):
            raise BuildError(
                f"{self._recipe.key} needs Python {version}, because {missing.package} has no "
                f"wheel for Python 3.{sys.version_info.minor}, and uv could neither find nor "
                f"download it; put python{version} on the PATH, or use --runtime docker",
                self._log,
            )

    def _has_wheels_for(self, version: str) -> bool:
        failure = self._sync("--dry-run", "--python-version", version)
        if failure and not missing_wheel(failure):
            raise self._error(failure)
        return not failure

    def _create(self, python: str) -> str | None:
        return self._uv("venv", "--no-project", "--clear", "--python", python, self._folder)

    def _sync(self, *flags: str) -> str | None:
        python = self._folder / "bin/python"
        # Without bytecode, importing a framework takes twice as long, in every run.
        return self._uv(*_SYNC, "--compile-bytecode", *flags, "--python", python, self._lock)

    def _uv(self, *arguments: str | Path) -> str | None:
        """Runs uv, and gives what it printed if it failed."""
        done = uv_tool.run(self._network, *arguments)
        with self._log.open("a", encoding="utf-8") as log:
            log.write(done.stderr)
        return (done.stderr or f"uv exited with {done.returncode}") if done.returncode else None

    def _error(self, failure: str, advice: str = ADVICE) -> BuildError:
        cause = uv_tool.complaint(failure)
        return BuildError(f"installing {self._recipe.key} failed: {cause}. {advice}", self._log)
