"""JSON Schemas of arguments, without the unions and references that some clients refuse."""

import functools
from typing import Any

from ..operations.arguments import Arguments


@functools.cache
def flat_schema(arguments: type[Arguments]) -> dict[str, Any]:
    """Callers share it, and must not change it."""
    schema = arguments.model_json_schema()
    fields = {name: _flatten_field(field) for name, field in schema["properties"].items()}
    flat = {"type": "object", "properties": fields}
    if "required" in schema:
        flat["required"] = schema["required"]
    return flat


def _flatten_field(field: dict[str, Any]) -> dict[str, Any]:
    # The only unions are with null, which means "omitted".
    flat = {**field.get("anyOf", [{}])[0], **field}
    if "enum" in flat.get("items", ()):  # sent as one string, with commas
        choices = ", ".join(flat["items"]["enum"])
        return {"type": "string", "description": f"One or more of {choices}, separated by commas."}
    if flat.get("type") == "object":
        flat = {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": flat["description"],
        }
    return {
        key: value
        for key, value in flat.items()
        if key not in ("anyOf", "title") and value is not None
    }
