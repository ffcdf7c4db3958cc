"""Validates messages against the schema of the worker protocol."""

import jsonschema

from orchestrator.domain import protocol


def validate_strictly(message, definition):
    """Unlike the published schema, this counts an unknown key as a failure."""
    definitions = protocol.protocol_schema()["$defs"]
    for schema in definitions.values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    jsonschema.validate(message, {"$ref": f"#/$defs/{definition}", "$defs": definitions})
