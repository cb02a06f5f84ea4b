"""Thin adapters from the table of operations to REST, MCP and their descriptions."""
