"""Reading a suite: a YAML map whose keys are the flags' names."""

from pathlib import Path
from typing import Any

import yaml

from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import field_name, parse_value

_LARGEST = 1_000_000


def _typed(node: yaml.Node, nested: bool = False) -> Any:
    """Scalars stay text, so that 3.10 is not 3.1 and `no` is not false."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if nested:
        raise UsageError("is nested too deeply. A value is a word, a list of words or a map.")
    if isinstance(node, yaml.SequenceNode):
        return [_typed(item, True) for item in node.value]
    return [f"{_typed(key, True)}={_typed(value, True)}" for key, value in node.value]


def _document(path: Path, name: str) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise UsageError(f"{name} is over 1 MB, so it can hardly be a suite.")
        node: yaml.Node | None = yaml.compose(content, yaml.SafeLoader)
    except OSError as error:
        raise UsageError(f"cannot read the suite {name}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{name}, line {line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise UsageError(f"{name} is not text in UTF-8. Save it in that encoding.") from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply to be a suite.") from None
    return node


def read(path: Path, name: str) -> dict[str, Any]:
    """The suite's parsed values, by the name of their field in Options."""
    document = _document(path, name)
    if not isinstance(document, yaml.MappingNode):
        raise UsageError(f"{name} is no suite. Write one `key: value` a line, as in `batch: 64`.")
    values: dict[str, Any] = {}
    for key, value in document.value:
        where = f"{name}, line {key.start_mark.line + 1}"
        try:
            field = field_name(_typed(key, True))
            where += f": {key.value}"
            if field in values:
                raise UsageError("is given twice. Keep one.")
            values[field] = parse_value(field, _typed(value))
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
    return values
