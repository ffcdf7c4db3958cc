"""Reading a suite: a YAML map whose keys are the flags' names."""

from pathlib import Path
from typing import Any

import yaml

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import field_name, parse_value
from orchestrator.domain.suite_parts import PART_OPTIONS, PARTS
from orchestrator.store.documents import TOO_DEEP, document

_HOW_TO_WRITE_A_PART = (
    "Write each part on a line under `parts:`, as in `- {model: dlrm, batch: 64}`."
)


def _typed(node: yaml.Node, nested: bool = False) -> Any:
    """Scalars stay text, so that 3.10 is not 3.1 and `no` is not false."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if nested:
        raise UsageError(TOO_DEEP)
    if isinstance(node, yaml.SequenceNode):
        return [_typed(item, True) for item in node.value]
    return [f"{_typed(key, True)}={_typed(value, True)}" for key, value in node.value]


def _parts(node: yaml.Node, where: str, name: str) -> list[dict[str, Any]]:
    if not (isinstance(node, yaml.SequenceNode) and node.value):
        raise UsageError(f"{where}: must be a list. {_HOW_TO_WRITE_A_PART}")
    if len(node.value) > limits.SUITE_PARTS:
        raise UsageError(f"{where}: a suite has at most {limits.SUITE_PARTS}. Split it.")
    parts = []
    for number, item in enumerate(node.value, 1):
        if not (isinstance(item, yaml.MappingNode) and item.value):
            line = item.start_mark.line + 1
            raise UsageError(
                f"{name}, line {line}: part {number} has no keys. {_HOW_TO_WRITE_A_PART}"
            )
        parts.append(_values(item, name, is_part=True))
    return parts


def _field(key: str, is_part: bool) -> str:
    field = PARTS if key.strip().lower() == PARTS else field_name(key, also=[PARTS])
    if is_part and field == PARTS:
        raise UsageError("a part cannot have parts. List them all under the suite's own `parts`.")
    if is_part and field not in PART_OPTIONS:
        allowed = ", ".join(option.replace("_", "-") for option in PART_OPTIONS)
        raise UsageError(
            f"{key} holds for the whole suite. Move it out of `parts`. A part may set: {allowed}."
        )
    return field


def _values(node: yaml.MappingNode, name: str, is_part: bool = False) -> dict[str, Any]:
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        where = f"{name}, line {line}"
        try:
            if key.value == "$schema":
                continue
            field = _field(_typed(key, True), is_part)
            where += f": {key.value}"
            if field in lines:
                raise UsageError(f"is given twice, first on line {lines[field]}. Keep one.")
            lines[field] = line
            # To YAML a bare `null` or `~` is no value, as a program that writes suites means it.
            if value.tag.endswith(":null") and value.value:
                continue
            if field != PARTS:
                values[field] = parse_value(field, _typed(value))
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
        if field == PARTS:
            values[PARTS] = _parts(value, where, name)
    return values


def read(path: Path, name: str) -> dict[str, Any]:
    """The suite's parsed values, by the name of their field in Options, and any parts' too."""
    root = document(path, name, "suite", depth=4)
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{name} is no suite. Write one `key: value` a line, as in `batch: 64`.")
    return _values(root, name)
