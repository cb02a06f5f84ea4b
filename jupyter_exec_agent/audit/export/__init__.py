"""Writes a session's record as a notebook, a script, a page, JSON Lines or a zip."""
