"""Reading a suite: a YAML map whose keys are the flags' names."""

from pathlib import Path
from typing import Any

import yaml

from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import field_name, parse_value
from orchestrator.store.documents import TOO_DEEP, document


def _typed(node: yaml.Node, nested: bool = False) -> Any:
    """Scalars stay text, so that 3.10 is not 3.1 and `no` is not false."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if nested:
        raise UsageError(TOO_DEEP)
    if isinstance(node, yaml.SequenceNode):
        return [_typed(item, True) for item in node.value]
    return [f"{_typed(key, True)}={_typed(value, True)}" for key, value in node.value]


def read(path: Path, name: str) -> dict[str, Any]:
    """The suite's parsed values, by the name of their field in Options."""
    root = document(path, name, "suite", depth=2)
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{name} is no suite. Write one `key: value` a line, as in `batch: 64`.")
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, value in root.value:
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
