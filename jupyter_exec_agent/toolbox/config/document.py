"""Parses an editor's configuration file, and finds the servers' entries in it."""

import json
from pathlib import Path
from typing import Any

import json5

from ...outputs.encodings import open_text

_SERVER_TABLE_KEYS = ("servers", "mcp.servers", "mcpServers")


def read_text(path: str) -> str:
    """The file's text, in whichever encoding it was saved. Empty if the file is binary."""
    with open(path, "rb") as file:
        text = open_text(file)
        return text.read() if text else ""


def parse_json(text: str) -> Any:
    """Parse JSON that may have comments and trailing commas. Raises ValueError."""
    try:
        # Plain JSON is tried first: `~/.claude.json` grows to megabytes, and json5 is very slow.
        return json.loads(text, object_pairs_hook=_reject_duplicates)
    except ValueError:
        return json5.loads(text, allow_duplicate_keys=False)


def _reject_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("duplicate key")  # json5 then says which
    return members


def join_surrogates(value: Any) -> Any:
    """JSON escapes an emoji as two UTF-16 surrogates, and json5 leaves them as two."""
    if isinstance(value, dict):
        return {join_surrogates(key): join_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [join_surrogates(item) for item in value]
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def enabled_entries(document: Any, root: Path) -> dict[str, Any] | None:
    """The entries of the servers that are turned on, by name. None if the shape is wrong."""
    if not isinstance(document, dict):
        return None
    mcp_section = _object_at(document, "mcp")
    project = _object_at(_object_at(document, "projects"), str(root))  # in ~/.claude.json
    tables = [
        parent[key]
        for parent in (mcp_section, document, project)
        for key in _SERVER_TABLE_KEYS
        if key in parent
    ]
    if not all(isinstance(table, dict) for table in tables):
        return None
    if not tables:  # the entries are at the top level
        tables = [mcp_section or document]
    entries = {name: entry for table in tables for name, entry in table.items()}

    allowed = mcp_section.get("allowed")
    excluded = [*_list_at(mcp_section, "excluded"), *_list_at(project, "disabledMcpServers")]

    def is_enabled(name: str) -> bool:
        if name in excluded or (isinstance(allowed, list) and name not in allowed):
            return False
        entry = _object_at(entries, name)
        return entry.get("disabled") is not True and entry.get("enabled") is not False

    return {name: entry for name, entry in entries.items() if is_enabled(name)}


def is_for_gemini(source: str, document: dict[str, Any], entries: dict[str, Any]) -> bool:
    """Whether the document is Gemini CLI's, to judge by its file's name or by its own key."""
    if Path(source).name == "settings.json" and "mcpServers" in document:
        return True
    return any("httpUrl" in _object_at(entries, name) for name in entries)


def _object_at(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _list_at(parent: dict[str, Any], key: str) -> list[Any]:
    value = parent.get(key)
    return value if isinstance(value, list) else []
