"""Builds the OpenAPI document from the table of operations."""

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

_BINARY = {"schema": {"type": "string", "format": "binary"}}


def _json_content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _model_content(model: type) -> dict[str, Any]:
    return _json_content({"$ref": f"#/components/schemas/{model.__name__}"})


def _describe(entry: Operation, path: str) -> dict[str, Any]:
    """The Operation Object for one of an operation's paths: its own route, or its tool route."""
    schema = flat_schema(entry.arguments)
    required = schema.get("required", [])
    fields = schema["properties"]
    in_path = {name for name in fields if f"{{{name}}}" in path}
    has_json_body = entry.method == "POST" or "/tools/" in path
    in_body = {name: fields[name] for name in fields if has_json_body and name not in in_path}
    success: dict[str, Any] = {"description": "Success."}
    if entry.reply is Document:
        success["content"] = {"*/*": _BINARY}
    elif entry.reply is not type(None):
        success["content"] = _model_content(entry.reply)
    described: dict[str, Any] = {
        "operationId": entry.name if path == entry.path else f"tool_{entry.name}",
        "description": entry.description,
        "parameters": [
            {
                "name": name,
                "in": "path" if name in in_path else "query",
                "required": name in required,
                "schema": field,
            }
            for name, field in fields.items()
            if name not in in_body
        ],
        "responses": {
            str(entry.status): success,
            "default": {"description": "A refusal.", "content": _model_content(Refusal)},
        },
    }
    if in_body:
        required_in_body = [name for name in required if name in in_body]
        body = {
            "type": "object",
            "properties": in_body,
            "required": required_in_body,
            "additionalProperties": False,
        }
        described["requestBody"] = {
            "required": bool(required_in_body),
            "content": _json_content(body),
        }
    elif entry.method == "PUT":
        described["requestBody"] = {"content": {"application/octet-stream": _BINARY}}
    return described


def document(api_url: str) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for entry in OPERATIONS.values():
        paths.setdefault(entry.path, {})[entry.method.lower()] = _describe(entry, entry.path)
        if entry.tool:
            tool_path = f"/tools/{entry.name}"
            paths[tool_path] = {"post": _describe(entry, tool_path)}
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
        "description": "The word `token`, a space, and Jupyter's token or an agent token.",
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
