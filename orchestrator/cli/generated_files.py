"""The files of the repository that are made from declarations. `make schemas` writes them."""

import json
import re
from pathlib import Path

from orchestrator.api.arguments import CELL_OPTIONS, COMPARE_OPTIONS, RUN_OPTIONS, argument_type
from orchestrator.app.upkeep.schemas import SCHEMAS, schema
from orchestrator.cli.run_help import flags_by_heading
from orchestrator.domain.option import DeclaredOption

_MANUAL = "docs/commands.md"
_BEGIN = "<!-- `make schemas` writes the tables from here on, from the options' declarations. -->"
_END = "<!-- The generated tables end here. -->"
_ARGUMENT_TYPES_HEADER = '''\
"""The keyword arguments of the Python functions, for type checkers.

`make schemas` writes this file from the options' declarations. Do not edit it.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from os import PathLike
from typing import TypedDict
'''


def _typed_dict(class_name: str, options: tuple[str, ...]) -> str:
    lines = [f"class {class_name}(TypedDict, total=False):"]
    for name in options:
        without_modules = re.sub(r"(\w+\.)+", "", str(argument_type(name)))
        lines.append(f"    {name}: {without_modules}")
    return "\n".join(lines) + "\n"


def _argument_types() -> str:
    classes = [
        _typed_dict("RunArguments", RUN_OPTIONS),
        _typed_dict("CompareArguments", COMPARE_OPTIONS),
        _typed_dict("CellArguments", CELL_OPTIONS),
    ]
    return "\n\n".join([_ARGUMENT_TYPES_HEADER, *classes])


def _flags_as_code(text: str) -> str:
    """Puts backticks around each flag that is not yet between them."""
    return re.sub(r"`[^`]*`|(--[a-z-]+)", lambda m: f"`{m[1]}`" if m[1] else m[0], text)


def _row(declared: DeclaredOption) -> str:
    option = declared.option
    first, *aliases = declared.flags
    spellings = [f"{first} {option.metavar}" if option.metavar else first, *aliases]
    if option.negatable:
        spellings.append(first.replace("--", "--no-"))
    default = option.default_note or (declared.default_text and f"`{declared.default_text}`")
    sentences = [_flags_as_code(option.help)]
    if option.variable:
        sentences.append(f"Variable: `{option.variable}`.")
    if option.resume_may_change:
        sentences.append("It may change with `--resume`.")
    if option.manual:
        sentences.append(f"[More]({option.manual.removeprefix(Path(_MANUAL).name)})")
    cells = [
        ", ".join(f"`{spelling}`" for spelling in spellings),
        _flags_as_code(default or ""),
        " ".join(sentences),
    ]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _manual(present_text: str) -> str:
    tables = []
    for heading, group in flags_by_heading().items():
        rows = ["| Flag | Default | Meaning |", "|---|---|---|", *map(_row, group)]
        tables += [f"### {heading}", "\n".join(rows)]
    before, rest = present_text.split(_BEGIN)
    _, after = rest.split(_END)
    return "\n\n".join([before + _BEGIN, *tables, _END + after])


def generated_files(root: Path) -> dict[Path, str]:
    """What each generated file in the checkout at `root` should hold."""
    files = {
        root / f"schemas/{name}.schema.json": json.dumps(schema(name), indent=1) + "\n"
        for name in SCHEMAS
    }
    files[root / "orchestrator/api/argument_types.py"] = _argument_types()
    files[root / _MANUAL] = _manual((root / _MANUAL).read_text(encoding="utf-8"))
    return files


if __name__ == "__main__":
    for path, content in generated_files(Path.cwd()).items():
        path.write_text(content, encoding="utf-8")
