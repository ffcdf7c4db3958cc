"""Reading a suite: a YAML map whose keys are the flags' names."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import field_name, parse_value

_BY_MARK = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# What web pages, chats and word processors put for spaces and quotes, and what they hide in text.
_PLAIN = str.maketrans(
    dict.fromkeys("\t\u00a0\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u2060\ufeff\x1a", "")
)
_CURLY_QUOTED = re.compile(
    "(?<![^\\s\\[,])[\u2018\u201c]([^\u2018\u2019\u201c\u201d\n]*)[\u2019\u201d]"
)
_FENCE = re.compile(r"^ *```\w* *$", re.MULTILINE)
_TOO_DEEP = (
    "nested too deeply. A value is a word, a list of words or a map; write a contender with no "
    "space, as in pytorch:stock."
)


def _text(path: Path, name: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.SUITE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the suite {name}: {error.strerror}.") from None
    if len(content) > limits.SUITE_BYTES:
        raise UsageError(
            f"{name} is over {limits.SUITE_BYTES // 1000} kB, the most for a suite. "
            "Check that it is the right file."
        )
    try:
        text = content.decode(_BY_MARK.get(content[:2], "utf-8"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{name}, line {line}: not text in UTF-8. Save it in that encoding."
        ) from None
    text = re.sub(r"\r{1,2}\n|\r", "\n", text).translate(_PLAIN)
    return _FENCE.sub("", _CURLY_QUOTED.sub(lambda m: "'" + m[1].replace("'", "''") + "'", text))


def _check_shape(text: str, name: str) -> None:
    """Event by event, so that the refusal comes before anything is built of it."""
    depth = aliases = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        where = f"{name}, line {event.start_mark.line + 1 if event.start_mark else 1}"
        if depth > 2:
            raise UsageError(f"{where}: {_TOO_DEEP}")
        if aliases > limits.SUITE_ALIASES:
            raise UsageError(f"{where}: over {limits.SUITE_ALIASES} aliases. Write the values out.")


def _document(text: str, name: str) -> yaml.Node | None:
    try:
        _check_shape(text, name)
        # A last `---` begins a document with nothing in it.
        found = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{name}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise UsageError(f"{name} is not text in UTF-8. Save it in that encoding.") from None
    if len(found) > 1:
        line = found[1].start_mark.line + 1
        raise UsageError(f"{name}, line {line}: a second suite begins. Keep one to a file.")
    return found[0] if found else None


def _typed(node: yaml.Node, nested: bool = False) -> Any:
    """Scalars stay text, so that 3.10 is not 3.1 and `no` is not false."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if nested:
        raise UsageError(_TOO_DEEP)
    if isinstance(node, yaml.SequenceNode):
        return [_typed(item, True) for item in node.value]
    return [f"{_typed(key, True)}={_typed(value, True)}" for key, value in node.value]


def read(path: Path, name: str) -> dict[str, Any]:
    """The suite's parsed values, by the name of their field in Options."""
    document = _document(_text(path, name), name)
    if not isinstance(document, yaml.MappingNode):
        raise UsageError(f"{name} is no suite. Write one `key: value` a line, as in `batch: 64`.")
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, value in document.value:
        line = key.start_mark.line + 1
        where = f"{name}, line {line}"
        try:
            if key.value == "$schema":
                continue
            field = field_name(_typed(key, True))
            where += f": {key.value}"
            if field in lines:
                raise UsageError(f"is given twice, first on line {lines[field]}. Keep one.")
            lines[field] = line
            # To YAML a bare `null` or `~` is no value, as a program that writes suites means it.
            if not (value.tag.endswith(":null") and value.value):
                values[field] = parse_value(field, _typed(value))
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
    return values
