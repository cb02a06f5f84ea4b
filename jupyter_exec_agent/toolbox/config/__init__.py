"""Reads the setting `mcp_servers`, as VS Code, Cursor, Claude and Gemini CLI write it."""

from .entry import ServerConfig
from .reader import configured_servers, env_files, read_servers

__all__ = ["ServerConfig", "configured_servers", "env_files", "read_servers"]
