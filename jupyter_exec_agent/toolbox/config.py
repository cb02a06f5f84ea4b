"""Reads `mcp_servers`, as VS Code, Cursor, Claude and Gemini CLI write it."""

import io
import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import json5
from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from ..outputs.encodings import open_text
from ..settings import ExecAgentSettings, Paths
from .tool import ToolFailure
from .variables import Variables

# The fields in which variables are filled in. Others are the editors' own, or hold tool names.
_EXPANDED = ("command", "args", "env", "envFile", "cwd", "url", "httpUrl", "serverUrl", "headers")


class ServerConfig(BaseModel):
    """How to start or reach one MCP server."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str | None = Field(None, alias="envFile")
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("httpUrl", "url", "serverUrl"))
    headers: dict[str, str] = {}
    include_tools: list[str] | None = Field(None, alias="includeTools")
    exclude_tools: list[str] = Field(
        [], validation_alias=AliasChoices("excludeTools", "disabledTools")
    )

    def offers(self, tool: str) -> bool:
        included = self.include_tools is None or tool in self.include_tools
        return included and tool not in self.exclude_tools


def configured_servers(
    settings: ExecAgentSettings, paths: Paths
) -> tuple[dict[str, ServerConfig], list[str]]:
    """`read_servers` for a server's settings."""
    named = (paths.root / os.path.expanduser(path) for path in settings.write_paths)
    writable = [paths.workspace, *(Path(os.path.realpath(path)) for path in named)]
    return read_servers(settings.mcp_servers, paths.root, writable)


def env_files(settings: ExecAgentSettings, paths: Paths) -> list[str]:
    """The files that hold the MCP servers' credentials, which confined code must not read."""
    servers, _ = configured_servers(settings, paths)
    return [config.env_file for config in servers.values() if config.env_file]


def read_servers(
    setting: dict[str, Any] | str, root: Path, writable: Sequence[Path] = ()
) -> tuple[dict[str, ServerConfig], list[str]]:
    """The servers that can be used, and what is wrong with the rest. No message quotes a value."""
    if not setting:
        return {}, []
    source, text, document = "mcp_servers", "", setting
    if isinstance(setting, str):
        source = str(root / os.path.expanduser(setting))
        try:
            text = _read_text(source)
            document = _parse(text)
        except OSError as error:
            return {}, [f"{source}: {error.strerror}"]
        except ValueError as error:
            return {}, [
                re.sub(
                    r"^(<string>:(\d+))?\s*",
                    lambda m: f"{source}{f', line {m[2]}' if m[2] else ''}: ",
                    str(error),
                )
            ]
    document = _join_surrogates(document)
    entries = _entries(document, root)
    if entries is None:
        return {}, [f"{source}: it must hold an object with the key mcpServers"]

    variables = Variables(root, bare_names=_is_for_gemini(source, document, entries))
    servers, problems = {}, []
    for name, entry in entries.items():
        # A tool is named `server/tool`, but VS Code names a server such as `microsoft/markitdown`.
        own_name = str(name).replace("/", "-")
        try:
            if own_name != name and (own_name in entries or own_name in servers):
                raise ToolFailure(f"it would be named {own_name!r}, as another server is")
            servers[own_name] = _server(entry, root, variables, writable)
        except ToolFailure as failure:
            place = re.search(rf"""["']?{re.escape(str(name))}["']?\s*:\s*[{{\["']""", text)
            line = f", line {text.count(chr(10), 0, place.start()) + 1}" if place else ""
            problems.append(f"{source}{line}: server {name!r}: {failure}")
    return servers, problems


def _read_text(path: str) -> str:
    with open(path, "rb") as file:
        text = open_text(file)
        return text.read() if text else ""


def _parse(text: str) -> Any:
    """Plain JSON is tried first: `~/.claude.json` grows to megabytes, and json5 is very slow."""
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except ValueError:
        return json5.loads(text, allow_duplicate_keys=False)


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("duplicate key")  # json5 then says which
    return members


def _join_surrogates(value: Any) -> Any:
    """JSON escapes an emoji as two UTF-16 surrogates, and json5 leaves them as two."""
    if isinstance(value, dict):
        return {_join_surrogates(key): _join_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_join_surrogates(item) for item in value]
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def _entries(document: Any, root: Path) -> dict[str, Any] | None:
    """The servers that are turned on, by name. None if the document has the wrong shape."""
    if not isinstance(document, dict):
        return None
    section = _member(document, "mcp")
    project = _member(_member(document, "projects"), str(root))  # in ~/.claude.json
    tables = [
        holder[key]
        for holder in (section, document, project)
        for key in ("servers", "mcp.servers", "mcpServers")
        if key in holder
    ]
    if not all(isinstance(table, dict) for table in tables):
        return None
    # With none of these keys, the servers stand at the top.
    entries = {name: e for table in tables or [section or document] for name, e in table.items()}
    allowed, excluded = section.get("allowed"), section.get("excluded")
    turned_off = [
        name
        for names in (excluded, project.get("disabledMcpServers"))
        if isinstance(names, list)
        for name in names
    ]
    return {
        name: entry
        for name, entry in entries.items()
        if name not in turned_off
        and (not isinstance(allowed, list) or name in allowed)
        and _member(entries, name).get("disabled") is not True
        and _member(entries, name).get("enabled") is not False
    }


def _member(holder: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key, or an empty one."""
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _is_for_gemini(source: str, document: Any, entries: dict[str, Any]) -> bool:
    is_its_file = Path(source).name == "settings.json" and "mcpServers" in document
    return is_its_file or any("httpUrl" in _member(entries, name) for name in entries)


def _server(entry: Any, root: Path, variables: Variables, writable: Sequence[Path]) -> ServerConfig:
    if isinstance(entry, dict):
        entry = {
            key: variables.expand(value) if key in _EXPANDED else value
            for key, value in entry.items()
            if value is not None
        }
    try:
        config = ServerConfig.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        raise ToolFailure(
            f"{'.'.join(map(str, first['loc'])) or 'its entry'}: {first['msg']}"
        ) from None
    if bool(config.command) == bool(config.url):
        raise ToolFailure("it needs either a command or a url")
    if config.type == "sse":
        raise ToolFailure("the sse transport is not supported; use its Streamable HTTP address")
    if not config.command:
        return config.model_copy(update={"env_file": None})

    words = [config.command, *config.args] if config.args else _split(config.command, config, root)
    config.command, *config.args = map(_expand_home, words)
    config.cwd = config.cwd and _expand_home(config.cwd)
    if config.env_file:
        config.env_file = str(root / _expand_home(config.env_file))
        config.env = {**_read_env_file(config.env_file, writable), **config.env}
    return config


def _split(command: str, config: ServerConfig, root: Path) -> list[str]:
    """Cursor takes a whole command line as `command`. A program's path may hold spaces too."""
    if os.path.exists(root / _expand_home(config.cwd or "") / _expand_home(command)):
        return [command]
    try:
        return shlex.split(command) or [command]
    except ValueError:
        raise ToolFailure("command: a quotation mark is not closed") from None


def _expand_home(path: str) -> str:
    """`~name` is left alone: as an argument it is more often a pattern or a version."""
    return os.path.expanduser(path) if path == "~" or path.startswith("~/") else path


def _read_env_file(path: str, writable: Sequence[Path]) -> dict[str, str]:
    if not os.path.isfile(path):  # opening a named pipe would hold up Jupyter's start
        raise ToolFailure("envFile: No such file")
    # Whoever sets a variable such as PYTHONPATH there runs code outside the sandbox.
    for step in (Path(path), *Path(path).parents):
        if any(Path(os.path.realpath(step)).is_relative_to(folder) for folder in writable):
            raise ToolFailure("envFile: code could change it; move it out of the writable folders")
    try:
        values = dotenv_values(stream=io.StringIO(_read_text(path)), interpolate=False)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "It is not a text file"
        raise ToolFailure(f"envFile: {reason}") from None
    return {name: value for name, value in values.items() if value is not None}
