"""Tools that confined code may call. They run on the server's side, with its credentials."""
