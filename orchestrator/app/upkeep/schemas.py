"""`orchestrate schema`: JSON Schemas, made from the types that read and write the files."""

from collections.abc import Callable

from pydantic import BaseModel

from orchestrator.domain.comparison import Comparison
from orchestrator.domain.errors import unknown
from orchestrator.domain.history import History
from orchestrator.domain.options import Options
from orchestrator.domain.records import Manifest, Merge
from orchestrator.domain.run import Run
from orchestrator.domain.summary import Summary
from orchestrator.domain.values import Schema
from orchestrator.inputs.contender_folders import ContenderManifest


def _suite() -> Schema:
    keys: Schema = {"$schema": {"type": "string"}}
    for name, field in Options.model_fields.items():
        keys[name.replace("_", "-")] = {"anyOf": [field.metadata[0].schema, {"type": "null"}]}
    others = {"engines": "frameworks", "axis": "axes"} | {
        key.replace("-", "_"): key for key in keys if "-" in key
    }
    return {
        "title": "Suite",
        "description": "The keys are the flags of `orchestrate run`; see docs/commands.md.",
        "type": "object",
        "properties": keys | {key: {"$ref": f"#/properties/{to}"} for key, to in others.items()},
        "additionalProperties": False,
    }


def _of(record: type[BaseModel]) -> Callable[[], Schema]:
    return lambda: record.model_json_schema(mode="serialization")


SCHEMAS = {
    "suite": _suite,
    "contender": ContenderManifest.model_json_schema,
    "manifest": _of(Manifest),
    "merge": _of(Merge),
    "run": _of(Run),
    "summary": _of(Summary),
    "comparison": _of(Comparison),
    "history": _of(History),
}


def schema(name: str) -> Schema:
    if name.lower() not in SCHEMAS:
        raise unknown("schema", name, SCHEMAS)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **SCHEMAS[name.lower()]()}
