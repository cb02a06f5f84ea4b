"""Validates one server's entry, and resolves its command, paths and environment."""

import io
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from .document import read_text
from .errors import ConfigError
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
        """Whether the entry's own lists of tools let this one through."""
        included = self.include_tools is None or tool in self.include_tools
        return included and tool not in self.exclude_tools


def parse_entry(
    entry: Any, root: Path, variables: Variables, writable: Sequence[Path]
) -> ServerConfig:
    """Raises ConfigError if the server cannot be used."""
    config = _validate(entry, variables)
    if not config.command:
        return config.model_copy(update={"env_file": None})

    if config.cwd:
        config.cwd = _expand_home(config.cwd)
    if config.args:
        argv = [config.command, *config.args]
    else:
        argv = _split_command(config.command, root / (config.cwd or ""))
    config.command, *config.args = map(_expand_home, argv)
    if config.env_file:
        config.env_file = str(root / _expand_home(config.env_file))
        config.env = {**_read_env_file(config.env_file, writable), **config.env}
    return config


def _validate(entry: Any, variables: Variables) -> ServerConfig:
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
        field = ".".join(map(str, first["loc"])) or "its entry"
        raise ConfigError(f"{field}: {first['msg']}") from None
    if bool(config.command) == bool(config.url):
        raise ConfigError("it needs either a command or a url")
    if config.type == "sse":
        raise ConfigError("the sse transport is not supported; use its Streamable HTTP address")
    return config


def _split_command(command: str, cwd: Path) -> list[str]:
    """Cursor takes a whole command line as `command`, but a program's path may hold spaces too."""
    if os.path.exists(cwd / _expand_home(command)):
        return [command]
    try:
        return shlex.split(command) or [command]
    except ValueError:
        raise ConfigError("command: a quotation mark is not closed") from None


def _expand_home(path: str) -> str:
    """`~name` is left alone: as an argument it is more often a pattern or a version."""
    return os.path.expanduser(path) if path == "~" or path.startswith("~/") else path


def _read_env_file(path: str, writable: Sequence[Path]) -> dict[str, str]:
    if not os.path.isfile(path):  # opening a named pipe would block Jupyter's start
        raise ConfigError("envFile: No such file")
    # Code that could set a variable such as PYTHONPATH there would run outside the sandbox.
    for part in (Path(path), *Path(path).parents):
        if any(Path(os.path.realpath(part)).is_relative_to(folder) for folder in writable):
            raise ConfigError("envFile: code could change it; move it out of the writable folders")
    try:
        values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "It is not a text file"
        raise ConfigError(f"envFile: {reason}") from None
    return {name: value for name, value in values.items() if value is not None}
