"""Thin adapters from the table of operations to REST, MCP and their descriptions."""

from . import briefing, openapi, tools  # noqa: F401 (importing them enters their operations)
