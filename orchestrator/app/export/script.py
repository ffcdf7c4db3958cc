"""Writes the texts of an exported cell: its script and its README."""

from pathlib import Path
from typing import Any

import jinja2

from orchestrator.domain.catalog import Framework
from orchestrator.domain.work import Case
from orchestrator.report.markdown import escaped
from orchestrator.store import shipped

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["text"] = lambda value: escaped(str(value))


def script(framework: Framework, case: Case, path: dict[str, Any], **facts: Any) -> str:
    """The text of run.py, which has only the lines that this path needs.

    No text of the user's goes into it: the script reads names from settings.json.
    """
    return _TEMPLATES.get_template(f"{framework.name}.py.jinja").render(
        engine=framework.title,
        host_inputs=case.inputs == "host",
        path=path,
        is_built_in=case.model in shipped.catalog().models,
        precision=case.precision,
        device=case.device_kind,
        cuda=case.device_kind == "cuda",
        tf32=case.precision != "fp32-strict",
        **facts,
    )


def readme(**facts: Any) -> str:
    return _TEMPLATES.get_template("README.md.jinja").render(**facts)
