"""Fills in the variables that editors allow in an MCP server's configuration."""

import json
import os
import re
from pathlib import Path
from typing import Any

from .errors import ConfigError

# `${NAME}`, `${env:NAME}`, `${NAME:-default}`, `${/}`, or a bare `$NAME`.
_VARIABLE = re.compile(
    r"\$\{(?:env:)?(?P<name>[\w:-]+?|/)(?::-(?P<default>[^}]*))?\}|\$(?P<bare>[A-Za-z_]\w*)"
)


class Variables:
    """The server's environment and the editors' own variables, for one project."""

    def __init__(self, root: Path, bare_names: bool) -> None:
        """With `bare_names`, `$NAME` is filled in too. Only Gemini CLI does that."""
        self._bare_names = bare_names
        self._values = {
            "CLAUDE_PROJECT_DIR": str(root),
            **os.environ,
            "workspaceFolder": str(root),
            "workspaceRoot": str(root),
            "workspaceFolderBasename": root.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def expand(self, value: Any) -> Any:
        """The value with its variables filled in, booleans as text, and null members left out."""
        if isinstance(value, dict):
            return {key: self.expand(item) for key, item in value.items() if item is not None}
        if isinstance(value, list | tuple):
            return [self.expand(item) for item in value]
        if isinstance(value, bool):
            return json.dumps(value)
        return _VARIABLE.sub(self._replacement, value) if isinstance(value, str) else value

    def _replacement(self, match: re.Match[str]) -> str:
        if match["bare"]:
            return os.environ.get(match["bare"], match[0]) if self._bare_names else match[0]
        found = self._values.get(match["name"], match["default"])
        if found is None:
            variable = "${" + match["name"] + "}"
            raise ConfigError(f"{variable} is not set in the server's environment")
        return found
