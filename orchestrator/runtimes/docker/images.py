"""Pulling bases and building a recipe's image."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.domain.messages import one_line
from orchestrator.domain.progress import Progress, Step
from orchestrator.domain.work import Status
from orchestrator.runtimes import conda
from orchestrator.runtimes.docker import build_output
from orchestrator.runtimes.docker.engine import ENGINE_ERRORS, LABEL, Engine, explanation, is_outage
from orchestrator.runtimes.network import ADVICE
from orchestrator.runtimes.recipes import Recipe, dockerfile_in, shared_dockerfile
from orchestrator.runtimes.runtime import BuildError, Workspace
from orchestrator.runtimes.wheels import missing_wheel
from orchestrator.store import shipped
from orchestrator.store.files import digest, source_files, write_atomically

REPOSITORY = "fairlap/"


def _conda_dockerfile() -> Path:
    return conda.tools_folder() / "Dockerfile"


def _dockerfile(recipe: Recipe) -> Path:
    if conda.pins(recipe.to_install):
        return _conda_dockerfile()
    return recipe.dockerfile or dockerfile_in(shipped.docker() / recipe.name)


def manifest_arguments(recipe: Recipe) -> dict[str, str]:
    """The build arguments that come from the manifest. Only the shared Dockerfiles get any."""
    if _dockerfile(recipe) not in (shared_dockerfile(), _conda_dockerfile()):
        return {}
    arguments = {
        "SYSTEM_PACKAGES": " ".join(recipe.image.system_packages),
        "IMPORTS": ", ".join(recipe.image.imports),
    }
    return {name: value for name, value in arguments.items() if value}


def _scripts(recipe: Recipe) -> dict[str, Path]:
    """The Dockerfile and the installers that it runs, by their names in the build context."""
    docker = shipped.docker()
    installers = [*source_files(docker / "common")]
    if conda.pins(recipe.to_install):
        installers += source_files(conda.tools_folder())
    files = {str(path.relative_to(docker)): path for path in installers}
    return files | {"Dockerfile": _dockerfile(recipe)}


def _built_on(recipe: Recipe) -> str:
    return tag(recipe.parent) if recipe.parent else recipe.base_image


def tag(recipe: Recipe) -> str:
    """The image's tag. It has a hash of all the image's inputs, so an image is never stale."""
    scripts = {name: path.read_text(encoding="utf-8") for name, path in _scripts(recipe).items()}
    content = digest(
        recipe.content_digest(), _built_on(recipe), scripts | manifest_arguments(recipe)
    )
    variant = recipe.key.removeprefix(f"{recipe.name}-").replace("+", "_")
    return f"{REPOSITORY}{recipe.name}:{variant}-{content[:12]}"


class Builder:
    def __init__(self, engine: Engine, workshop: Workspace, recipe: Recipe) -> None:
        self._engine = engine
        self._workspace = workshop
        self._recipe = recipe

    def build(self) -> None:
        recipe = self._recipe
        self._pull()
        log = self._workspace.build_log(recipe)
        with self._workspace.progress.step(
            f"Building {recipe.key}", None, recipe.expected_s
        ) as step:
            try:
                failure = self._follow(log, step)
            except ENGINE_ERRORS as error:
                reason = f"building {recipe.key} failed: {explanation(error)}"
                raise BuildError(reason, outside=is_outage(error)) from None
            finally:
                self._remove_stages(log.read_text(encoding="utf-8"))
        if failure:
            raise self._error(failure, log)

    def _pull(self) -> None:
        base = _built_on(self._recipe)
        if failure := pull(self._engine, base, self._workspace.progress):
            raise BuildError(
                f"cannot pull {base}: {self._workspace.network.redact(failure)}. Name another base "
                f"with --base-image {self._recipe.name}=IMAGE, refresh the pins with `orchestrate "
                "lock`, or do without images with --runtime local",
                outside=not self._engine.answers(),
            )

    def _context(self) -> Path:
        recipe, folder = self._recipe, self._workspace.temporary("context")
        (folder / "lock").write_text(recipe.to_install, encoding="utf-8")
        (folder / "empty").touch()
        scripts = {name: folder / "scripts" / name for name in _scripts(recipe)}
        for name, original in _scripts(recipe).items():
            # Reading as text turns CRLF line ends, which the image's shell would reject, into LF.
            write_atomically(scripts[name], original.read_text(encoding="utf-8"))
        files = scripts | {
            "requirements.txt": folder / "lock",
            "ca-bundle.crt": self._workspace.network.ca_bundle or folder / "empty",
        }
        if recipe.installation:
            worker = shipped.workloads() / recipe.name
            files |= {f"worker/{path.relative_to(worker)}": path for path in source_files(worker)}
            files |= {f"installation/{n}": path for n, path in recipe.installation.files.items()}
        with tarfile.open(folder / "context.tar", "w") as archive:
            for name, path in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = path.stat().st_size
                with path.open("rb") as file:
                    archive.addfile(entry, file)
        return folder / "context.tar"

    def _follow(self, log: Path, step: Step) -> str | None:
        """Run the build, and give the engine's error if there is one."""
        network = self._workspace.network
        arguments = {"BASE_IMAGE": _built_on(self._recipe), **network.proxies}
        arguments |= manifest_arguments(self._recipe)
        if network.index_url:
            arguments["INDEX_URL"] = network.index_url
        if network.conda_channel and conda.pins(self._recipe.to_install):
            arguments["CONDA_CHANNEL"] = network.conda_channel
        with (
            self._context().open("rb") as context,
            log.open("a", buffering=1, encoding="utf-8") as out,
        ):
            for event in self._engine.api.build(
                fileobj=context,
                custom_context=True,
                tag=tag(self._recipe),
                buildargs=arguments,
                network_mode=network.build_network,
                labels={LABEL: self._recipe.name},
                rm=True,
                forcerm=True,
                decode=True,
            ):
                if failure := build_output.error_in(event):
                    return failure
                text = re.sub(r"\x1b\[[0-9;]*m", "", event.get("stream", ""))
                out.write(network.redact(text))
                step.detail = build_output.progress(text) or step.detail
        return None

    def _remove_stages(self, log: str) -> None:
        """Removes the intermediate stages, which take gigabytes and hold the CA bundle."""
        for image in build_output.last_images_of_later_stages(log):
            with suppress(*ENGINE_ERRORS):
                if not (self._engine.image(image) or {}).get("RepoTags"):
                    self._engine.api.remove_image(image)

    def _error(self, failure: str, log: Path) -> BuildError:
        output = build_output.output_of_last_step(log.read_text(encoding="utf-8"))
        if reason := conda.missing_platform("\n".join(output), self._recipe.name):
            return BuildError(reason, log, status=Status.UNAVAILABLE)
        missing = missing_wheel("\n".join(output))
        if missing is None:
            return BuildError(self._workspace.network.redact(self._explained(failure, output)), log)
        if self._recipe.parent:
            return BuildError(missing.reason_in_a_layer, log, status=Status.UNAVAILABLE)
        if missing.platform:
            return BuildError(missing.reason, log, status=Status.UNAVAILABLE)
        return BuildError(
            f"building {self._recipe.key} failed: {missing.package} has no wheel for the base "
            f"image's Python. Name another base with --base-image {self._recipe.name}=IMAGE",
            log,
        )

    def _explained(self, failure: str, output: list[str]) -> str:
        """The message for a failed build. `output` has the lines that the failing step printed."""
        recipe = self._recipe
        if cause := build_output.why_not_started(output):
            return (
                f"building {recipe.key} failed, since the engine cannot start a container: "
                f"{one_line(cause).rstrip('.')}. Mend the engine, or use --runtime local"
            )
        last_words = one_line(output[-1] if output else failure)
        message = f"building {recipe.key} failed: {last_words.rstrip('.')}"
        if recipe.installation and recipe.installation.compile in failure:
            way_out = f"measure it there, outside Compose: --local {recipe.name}"
            return f"{message}. If it suits this host, {way_out}"
        if conda.pins(recipe.to_install) and "packages.py" in failure:
            return f"{message}. {conda.ADVICE}"
        if build_output.tells_of_network_trouble(output):
            return f"{message}. {ADVICE}"
        if recipe.parent:
            return f"{message}. Check the model's requirements"
        return f"{message}. The base must be Ubuntu 24.04, Debian 13, or built on one of them"


def pull(engine: Engine, image: str, progress: Progress) -> str | None:
    """Pull an image unless it is there. Gives the engine's error if there is one."""
    try:
        if engine.image(image):
            return None
        with progress.step(f"Pulling {image.partition('@')[0]}") as step:
            return _follow_pull(engine.api.pull(image, stream=True, decode=True), step)
    except ENGINE_ERRORS as error:
        return explanation(error)


def _follow_pull(events: Iterator[dict[str, Any]], step: Step) -> str | None:
    layers: dict[str, tuple[int, int]] = {}
    for event in events:
        if failure := build_output.error_in(event):
            return failure
        detail = event.get("progressDetail") or {}
        if event.get("status") == "Downloading" and detail.get("total"):
            layers[event["id"]] = detail.get("current", 0), detail["total"]
            step.total = sum(total for _, total in layers.values())
            step.advance(sum(current for current, _ in layers.values()) - step.done)
    return None
