"""Reads `mcp_servers`, as editors and other MCP clients write it."""

import os
import re
from pathlib import Path
from typing import Any

import json5
from pydantic import BaseModel, ConfigDict, ValidationError

from ..outputs.encodings import text_blocks
from .tool import ToolFailure

_VARIABLE = re.compile(r"\$\{(?:env:)?([\w:-]+?)(?::-([^}]*))?\}")


class ServerConfig(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}


def read_servers(
    setting: dict[str, Any] | str, root: Path
) -> tuple[dict[str, ServerConfig], list[str]]:
    """The servers that can be used, and what is wrong with the rest. No message quotes a value."""
    source, text, document = "mcp_servers", "", setting
    if isinstance(setting, str):
        source = str(root / Path(setting).expanduser())
        try:
            with open(source, "rb") as file:
                text = b"".join(text_blocks(file) or []).decode()
            document = json5.loads(text, allow_duplicate_keys=False) if setting else {}
        except OSError as error:
            return {}, [f"{source}: {error.strerror}"] if setting else []
        except ValueError as error:
            return {}, [
                re.sub(
                    r"^(<string>:(\d+))?\s*",
                    lambda m: f"{source}{f', line {m[2]}' if m[2] else ''}: ",
                    str(error),
                )
            ]
    for key in ("mcp", "mcpServers", "servers"):
        if isinstance(document, dict):
            document = document.get(key, document)
    if not isinstance(document, dict):
        return {}, [f"{source}: it must hold an object with the key mcpServers"]

    servers, problems = {}, []
    for name, entry in document.items():
        try:
            if not (isinstance(entry, dict) and entry.get("disabled") is True):
                servers[name] = _server(name, entry, root)
        except ToolFailure as failure:
            place = re.search(rf"""["']?{re.escape(name)}["']?\s*:\s*[{{\["']""", text)
            line = f", line {text.count(chr(10), 0, place.start()) + 1}" if place else ""
            problems.append(f"{source}{line}: server {name!r}: {failure}")
    return servers, problems


def _server(name: str, entry: Any, root: Path) -> ServerConfig:
    try:
        config = ServerConfig.model_validate(_expand(entry, root))
    except ValidationError as error:
        first = error.errors()[0]
        raise ToolFailure(
            f"{'.'.join(map(str, first['loc'])) or 'its entry'}: {first['msg']}"
        ) from None
    if "/" in name:
        raise ToolFailure("its name must not hold a /")
    if bool(config.command) == bool(config.url):
        raise ToolFailure("it needs either a command or a url")
    if config.type == "sse":
        raise ToolFailure("the sse transport is not supported; use its Streamable HTTP address")
    return config


def _expand(value: Any, root: Path) -> Any:
    def replacement(match: re.Match[str]) -> str:
        found = {**os.environ, "workspaceFolder": str(root)}.get(match[1], match[2])
        if found is None:
            raise ToolFailure(f"${{{match[1]}}} is not set in the server's environment")
        return found

    if isinstance(value, dict):
        return {key: _expand(item, root) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_expand(item, root) for item in value]
    return _VARIABLE.sub(replacement, value) if isinstance(value, str) else value
