"""Counts what a model reads during one analysis, through our MCP server and through
jupyter-mcp-server. From the repository: `python -m benchmarks.context`."""
