"""Serves the table of operations over REST and MCP, and describes it to programs and models."""

from . import briefing, openapi, tools  # noqa: F401 (importing a module registers its operations)
