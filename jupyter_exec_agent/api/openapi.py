"""The OpenAPI document of the table of operations."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from .._version import __version__
from ..models import Refusal
from ..operations import OPERATIONS, Call, Document, Operation
from ..operations.arguments import Arguments
from ..operations.table import operation
from .schemas import flat_schema

_BYTES = {"*/*": {"schema": {"type": "string", "format": "binary"}}}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _reference(model: type) -> dict[str, Any]:
    return _json({"$ref": f"#/components/schemas/{model.__name__}"})


def _describe(entry: Operation, path: str) -> dict[str, Any]:
    schema = flat_schema(entry.arguments)
    required, fields = schema.get("required", []), schema["properties"]
    in_body = {
        name: field
        for name, field in fields.items()
        if entry.method == "POST" or "/tools/" in path
        if f"{{{name}}}" not in path
    }
    success: dict[str, Any] = {"description": "Success."}
    if entry.reply is not type(None):
        success["content"] = _BYTES if entry.reply is Document else _reference(entry.reply)
    described: dict[str, Any] = {
        "operationId": entry.name if path == entry.path else f"tool_{entry.name}",
        "description": entry.description,
        "parameters": [
            {
                "name": name,
                "in": "path" if f"{{{name}}}" in path else "query",
                "required": name in required,
                "schema": field,
            }
            for name, field in fields.items()
            if name not in in_body
        ],
        "responses": {
            str(entry.status): success,
            "default": {"description": "A refusal.", "content": _reference(Refusal)},
        },
    }
    if in_body:
        needed = [name for name in required if name in in_body]
        body = {
            "type": "object",
            "properties": in_body,
            "required": needed,
            "additionalProperties": False,
        }
        described["requestBody"] = {"required": bool(needed), "content": _json(body)}
    elif entry.method == "PUT":
        described["requestBody"] = {"content": {"application/octet-stream": _BYTES["*/*"]}}
    return described


def document(api_url: str) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for entry in OPERATIONS.values():
        paths.setdefault(entry.path, {})[entry.method.lower()] = _describe(entry, entry.path)
        if entry.tool:
            paths[f"/tools/{entry.name}"] = {"post": _describe(entry, f"/tools/{entry.name}")}
    replies = [
        Refusal,
        *(entry.reply for entry in OPERATIONS.values() if issubclass(entry.reply, BaseModel)),
    ]
    _, schemas = models_json_schema(
        [(model, "serialization") for model in replies], ref_template="#/components/schemas/{model}"
    )
    token = {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "`token ` and Jupyter's token.",
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "jupyter-exec-agent", "version": __version__},
        "servers": [{"url": api_url}],
        "security": [{"token": []}],
        "paths": dict(sorted(paths.items())),
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": token}},
    }


@operation("GET /openapi.json", tool=False)
async def get_openapi(call: Call, arguments: Arguments) -> Document:
    """This API, in OpenAPI 3.1."""
    return Document(
        "application/json", "openapi.json", iter([json.dumps(document(call.api_url)).encode()])
    )
