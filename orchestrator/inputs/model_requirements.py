"""The packages that a user's model needs: its source's, --requirements, and a file beside it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from orchestrator.domain.catalog import Framework, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.model_source import source_of
from orchestrator.domain.options import Options
from orchestrator.store import documents, hostpaths

# The value of --requirements that leaves out the file beside a model.
NONE = "none"
# A file in which every package has its hashes can be this long.
_MOST_BYTES = 2_000_000
_MOST_FILES = 20
_PLAIN_NAME = "requirements.txt"
_FILE_SUFFIXES = (".txt", ".in", ".toml", ".yml", ".yaml", ".lock")

_COMMENT = re.compile(r"(^|\s)#.*")
_OPTIONS_OF_A_PACKAGE = re.compile(r"\s--(hash|config-settings|global-option)[= ].*")
_INCLUDE = re.compile(r"(?:-r\s*|--requirement[=\s]+)(.+)")
_INDEX_OPTION = re.compile(r"-[if]|--(index-url|extra-index-url|find-links|trusted-host|no-index)")
# Whatever follows the @ of `package @ ...` is a URL, even without a slash.
_PATH_OR_URL = re.compile(r"-e|--editable|[./~]|[^;]*[/\\]|.*(@|://)|.*\.(whl|zip|tar\.gz)$")
_ONLY_FROM_AN_INDEX = "only the packages of an index can be locked, not a path or URL"
# A label such as the +cu121 of torchvision==0.20.1+cu121, which only a vendor's own index has.
_BUILD_LABEL = re.compile(r"(?<=\d)\+[\w.]+")


@dataclass(frozen=True)
class _Line:
    """One entry of the user's requirements, which has either a package or a reason for none."""

    # The file and line, or the flag. The line's own text may hold a password, so it is not kept.
    place: str
    package: Requirement | None = None
    left_out_because: str = ""


@dataclass(frozen=True)
class _Users:
    """What the user's flag and files ask for."""

    lines: list[_Line]
    files: list[Path]
    # The one of `files` that nobody named, and that may have been written for another purpose.
    plain_file: Path | None = None
    # Why the file beside the model is not among `files`.
    warning: str = ""


def _is_file_name(given: str) -> bool:
    is_path = "/" in given and not re.search(r"://|[@;]", given)
    return is_path or given.startswith("/") or given.lower().endswith(_FILE_SUFFIXES)


def anchored(given: str, beside: str | None) -> str:
    """A value of --requirements, with its absolute path if it names a file.

    A URL is refused here, for any model, since it may hold a password and results store options.
    """
    if "://" in given or ("@" in given and not _is_file_name(given)):
        raise UsageError(f"--requirements: {_ONLY_FROM_AN_INDEX}. Name a package or a file.")
    return hostpaths.absolute(given, beside) if _is_file_name(given) else given


def _parsed(text: str, place: str) -> _Line:
    if _INDEX_OPTION.match(text):
        return _Line(place, None, "packages come from one index, which --index-url names")
    if _PATH_OR_URL.match(text):
        return _Line(place, None, _ONLY_FROM_AN_INDEX)
    if text.startswith("-"):
        return _Line(place, None, "Fairlap does not apply pip's options")
    try:
        return _Line(place, Requirement(_BUILD_LABEL.sub("", text)))
    except InvalidRequirement:
        raise UsageError(
            f"{place}: {text!r:.80} is not a package specifier. Write one package a line, as in "
            "torchvision or timm>=1.0."
        ) from None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers. A backslash joins a line to the next."""
    pieces: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        content = _COMMENT.sub("", line).strip()
        pieces.append(content.removesuffix("\\"))
        if not content.endswith("\\"):
            if joined := _OPTIONS_OF_A_PACKAGE.sub("", " ".join(pieces)).strip():
                yield number - len(pieces) + 1, joined
            pieces = []


def _file_lines(shown: Path, seen: set[Path]) -> Iterator[_Line]:
    """The entries of a requirements file, and of those that it includes with -r."""
    if shown in seen:
        return
    seen.add(shown)
    if len(seen) > _MOST_FILES:
        raise UsageError(f"{shown}: over {_MOST_FILES} requirements files. Join them into one.")
    text = documents.text(hostpaths.reach(shown), str(shown), "requirements file", _MOST_BYTES)
    for number, line in _logical_lines(text):
        if (included := _INCLUDE.fullmatch(line)) and "://" not in line:
            path = hostpaths.absolute(included[1].strip("'\""), str(shown.parent))
            yield from _file_lines(Path(path), seen)
        else:
            yield _parsed(line, f"{shown.name}, line {number}")


def _flag_lines(values: Sequence[str], seen: set[Path]) -> Iterator[_Line]:
    # A list is split at commas, which also stand inside numpy>=1,<2 and inside package[a,b].
    whole: list[str] = []
    for value in values:
        is_open = bool(whole) and whole[-1].count("[") > whole[-1].count("]")
        if whole and (is_open or value.startswith(tuple("<>=!~"))):
            whole[-1] += f",{value}"
        else:
            whole.append(value)
    for value in whole:
        if _is_file_name(value):
            yield from _file_lines(Path(value), seen)
        elif value.lower() != NONE:
            line = _parsed(value, "--requirements")
            if line.package is None:
                raise UsageError(f"--requirements: {line.left_out_because}. Name a package.")
            yield line


def _file_beside(model: Model, options: Options) -> Path | None:
    """The requirements file that goes with a model on the user's disk, if there is one.

    An ONNX file needs nothing from the project that exported it. A hub's model is not on the user's
    disk, so what its publisher lists is not installed. A single saved file may lie in any folder,
    such as that of downloads, so only a file with its own name goes with it.
    """
    if not model.file or source_of(model).is_onnx or not Path(model.file.shown).is_absolute():
        return None
    if NONE in map(str.lower, options.requirements):
        return None
    given = Path(model.file.shown.removesuffix(f":{model.factory}"))
    if model.format == "saved_model" and not hostpaths.reach(given).is_dir():
        given = given.parent
    if hostpaths.reach(given).is_dir():
        candidates = [given.parent / f"{given.name}.{_PLAIN_NAME}", given / _PLAIN_NAME]
    else:
        candidates = [given.parent / f"{given.stem}.{_PLAIN_NAME}"]
        candidates += [given.parent / _PLAIN_NAME] if model.factory else []
    return next((file for file in candidates if hostpaths.reach(file).is_file()), None)


def _users(model: Model, options: Options) -> _Users:
    seen: set[Path] = set()
    named = list(_flag_lines(options.requirements, seen))
    files = [Path(value) for value in options.requirements if _is_file_name(value)]
    file = _file_beside(model, options)
    if file is None or file in seen:
        return _Users(named, files)
    is_plain = file.name == _PLAIN_NAME
    if is_plain and model.format == "hub" and not options.trust_remote_code:
        why = "Packages are code, so name it in --requirements, or add --trust-remote-code."
        return _Users(named, files, warning=f"{file} is left out. {why}")
    try:
        beside = list(_file_lines(file, seen))
    except UsageError as error:
        if is_plain:
            return _Users(named, files, warning=f"{file} is left out. {error}")
        raise UsageError(
            f"{error} Fairlap reads {file} because it lies beside the model; "
            "--requirements none leaves it out."
        ) from None
    return _Users(named + beside, [*files, file], file if is_plain else None)


def _name(package: Requirement) -> str:
    return canonicalize_name(package.name)


def _has_own_environment(options: Options, framework: Framework) -> bool:
    return framework.name in options.python


def added_to(model: Model, options: Options, framework: Framework) -> Model:
    """The model with all its requirements. `framework` is its reference.

    The user's line for a package replaces the source's. The framework itself is left out, since
    --frameworks chooses its version.
    """
    if _has_own_environment(options, framework):
        return model
    users = [line.package for line in _users(model, options).lines if line.package]
    replaced = set(map(_name, users))
    own = source_of(model).requirements_beside(model, replaced)
    sources = [p for p in map(Requirement, own) if _name(p) not in replaced]
    wanted = {str(p) for p in sources + users if _name(p) not in framework.distributions}
    return model.model_copy(update={"requirements": sorted(wanted)})


def plain_file(model: Model, options: Options) -> Path | None:
    """The requirements.txt in use that nobody named. A command can go on without it."""
    return _users(model, options).plain_file


def without_file_beside(options: Options) -> Options:
    return options.model_copy(update={"requirements": [*options.requirements, NONE]})


def about_files(model: Model, options: Options, framework: Framework) -> list[str]:
    """Says which files' packages are installed, and which file is left out."""
    if _has_own_environment(options, framework):
        return []
    users = _users(model, options)
    said = [f"The packages in {file} are installed for {model.name}." for file in users.files]
    return [*said, users.warning] if users.warning else said


def notes(model: Model, options: Options, framework: Framework, versions: list[str]) -> list[str]:
    """Says what is not installed as the user wrote it. `versions` are the framework's in use."""
    if not model.format or _has_own_environment(options, framework):
        why = "only your own models have any"
        if model.format:
            why = f"the environment in --python {framework.name} is used as it is"
        unused = f"--requirements does not apply to {model.name}: {why}."
        return [unused] if set(options.requirements) - {NONE} else []
    said = []
    for line in _users(model, options).lines:
        if line.package is None:
            said.append(f"{line.place} is left out: {line.left_out_because}.")
        elif _name(line.package) in framework.distributions:
            said += [
                f"{line.place} asks for {line.package.name}{line.package.specifier}, and "
                f"{framework.title} {version} is used. To measure another version, name it as in "
                f"--frameworks {framework.name}@VERSION."
                for version in versions
                if not line.package.specifier.contains(version, prereleases=True)
            ]
    return said
