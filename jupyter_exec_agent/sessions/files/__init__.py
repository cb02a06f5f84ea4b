"""A session's side of file history: listing its runs' changes, the file tools, and undo."""
