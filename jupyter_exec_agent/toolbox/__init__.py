"""Tools that confined code may call. They run on the server's side, with its credentials.

A request arrives at the `listener`, and `Toolbox` answers it from the `catalog`. The catalog's
tools are `builtin`, or come from the owner's `scripts` or from an `mcp_server`.
"""
