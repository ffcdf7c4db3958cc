"""`orchestrate schema`: JSON Schemas, made from the types that read and write the files."""

from collections.abc import Callable

from pydantic import BaseModel

from orchestrator.domain import limits
from orchestrator.domain.comparison import Comparison
from orchestrator.domain.errors import unknown
from orchestrator.domain.history import History
from orchestrator.domain.options import DECLARED, field_name
from orchestrator.domain.protocol import protocol_schema
from orchestrator.domain.records import Manifest, Merge
from orchestrator.domain.run import Run
from orchestrator.domain.suite_parts import PART_OPTIONS, PARTS
from orchestrator.domain.summary import Summary
from orchestrator.domain.values import Schema
from orchestrator.inputs.contender_folders import ContenderManifest

# Other schemas may refer to a definition by its released name, so that name stays as a reference.
_RELEASED_NAMES = {
    "CasePlan": "Heat",
    "TuningResult": "Race",
    "TunedCandidate": "Entrant",
    "HistoryPoint": "Sighting",
    "HistorySeries": "Track",
}


def _suite() -> Schema:
    keys: Schema = {"$schema": {"type": "string"}}
    other_spellings: Schema = {}
    for name, declared in DECLARED.items():
        key = name.replace("_", "-")
        keys[key] = {
            "description": declared.description,
            "anyOf": [declared.option.parser.schema, {"type": "null"}],
        }
        for spelling in (name, *declared.option.aliases):
            if spelling != key:
                other_spellings[spelling] = {"$ref": f"#/properties/{key}"}
    spellings = keys | other_spellings
    part_keys = {
        key: {"$ref": f"#/properties/{key}"}
        for key in spellings
        if key != "$schema" and field_name(key) in PART_OPTIONS
    }
    keys[PARTS] = {
        "description": "Several cross products in one result. Each overrides the suite's keys.",
        "type": ["array", "null"],
        "minItems": 1,
        "maxItems": limits.SUITE_PARTS,
        "items": {"type": "object", "properties": part_keys, "additionalProperties": False},
    }
    return {
        "title": "Suite",
        "description": "The keys are the flags of `orchestrate run`; see docs/commands.md.",
        "type": "object",
        "properties": keys | other_spellings,
        "additionalProperties": False,
    }


def _with_released_names(schema: Schema) -> Schema:
    definitions = schema.get("$defs", {})
    for name, released_name in _RELEASED_NAMES.items():
        if name in definitions:
            definitions[released_name] = {"$ref": f"#/$defs/{name}"}
    return schema


def _of(record: type[BaseModel]) -> Callable[[], Schema]:
    return lambda: _with_released_names(record.model_json_schema(mode="serialization"))


SCHEMAS: dict[str, Callable[[], Schema]] = {
    "suite": _suite,
    "contender": ContenderManifest.model_json_schema,
    "manifest": _of(Manifest),
    "merge": _of(Merge),
    "run": _of(Run),
    "summary": _of(Summary),
    "comparison": _of(Comparison),
    "history": _of(History),
    "protocol": protocol_schema,
}


def schema(name: str) -> Schema:
    if name.lower() not in SCHEMAS:
        raise unknown("schema", name, SCHEMAS)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **SCHEMAS[name.lower()]()}
