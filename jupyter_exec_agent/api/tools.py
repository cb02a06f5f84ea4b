"""Tool definitions, in sets that keep a model's context small."""

import contextlib
import json
from typing import Any, Literal

from ..errors import KernelUnavailable
from ..operations import OPERATIONS, Call, Document, Operation
from ..operations.arguments import Arguments
from ..operations.table import operation
from ..service import Service
from .schemas import flat_schema

Toolset = Literal["execution", "minimal", "all"]
_TOOLSETS = {
    "minimal": ("execute_python", "execute_code", "execution_job_result"),
    "execution": (
        *("execution_env_info", "execution_session_create", "execution_session_list"),
        *("execution_session_close", "execution_run", "execution_run_background"),
        *("execution_job_status", "execution_job_result", "execution_job_cancel"),
        *("execution_read_log", "execution_variables", "execution_artifact_list"),
        *("glob_files", "search_text", "read_file", "write_file", "delete_file"),
    ),
}
# Taken in every toolset, and listed in `all` alone.
_RARE = {
    "kernel_name",
    "provider",
    "cwd",
    "env",
    "limit",
    "result_variable",
    "idempotency_key",
    "state",
}
_ESSENTIAL = ("type", "enum", "description", "additionalProperties")


def tools_in(toolset: Toolset, has_providers: bool = False) -> list[Operation]:
    if toolset == "all":
        return [entry for entry in OPERATIONS.values() if entry.tool]
    extra = ["execution_send_file"] * (has_providers and toolset == "execution")
    return [OPERATIONS[name] for name in (*_TOOLSETS[toolset], *extra)]


def _schema(entry: Operation, toolset: Toolset, has_providers: bool) -> dict[str, Any]:
    schema = flat_schema(entry.arguments)
    schema["properties"] = {
        name: {key: field[key] for key in _ESSENTIAL if key in field}
        for name, field in schema["properties"].items()
        if toolset == "all" or name not in _RARE or (has_providers and name == "provider")
    }
    return schema


def _annotations(entry: Operation, open_world: bool) -> dict[str, bool]:
    hints = (
        {"readOnlyHint": True} if entry.action == "read" else {"destructiveHint": entry.destructive}
    )
    hints["openWorldHint"] = open_world if entry.reach == "sandbox" else entry.reach == "outside"
    return hints


async def code_reaches_outside(service: Service) -> bool:
    """Whether any code can contact other systems, over the network or through the toolbox."""
    settings, specs = service.settings, service.kernel_factory.specs
    if (settings.mcp_servers or settings.tools_dir) and settings.allowed_tools != []:
        return True
    if specs.on_gateway or (await service.capabilities()).isolation.network:
        return True
    # A caller can choose any installed kernel, and a remote one is not confined.
    with contextlib.suppress(KernelUnavailable):
        return any(specs.elsewhere(spec) for spec in (await specs.all()).values())
    return True


def definitions(
    toolset: Toolset, has_providers: bool, style: str = "mcp", open_world: bool = True
) -> list[dict[str, Any]]:
    """`open_world` is the answer of `code_reaches_outside`."""
    found: list[dict[str, Any]] = []
    for entry in tools_in(toolset, has_providers):
        named, schema = (
            {"name": entry.name, "description": entry.description},
            _schema(entry, toolset, has_providers),
        )
        if style == "openai":
            found.append({"type": "function", "function": {**named, "parameters": schema}})
        elif style == "anthropic":
            found.append({**named, "input_schema": schema})
        else:
            hints = _annotations(entry, open_world)
            found.append({**named, "inputSchema": schema, "annotations": hints})
    return found


class Chosen(Arguments):
    toolset: Toolset = "execution"


class Listing(Chosen):
    format: Literal["mcp", "openai", "anthropic"] = "mcp"


@operation("GET /tools", tool=False)
async def list_tools(call: Call, arguments: Listing) -> Document:
    """Tool definitions for function calling, as `{"tools": [...]}`."""
    open_world = await code_reaches_outside(call.service)
    tools = definitions(arguments.toolset, call.service.has_providers, arguments.format, open_world)
    return Document("application/json", "tools.json", iter([json.dumps({"tools": tools}).encode()]))
