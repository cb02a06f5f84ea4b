"""The server's own access to files that confined code can write, and so cannot be trusted."""
