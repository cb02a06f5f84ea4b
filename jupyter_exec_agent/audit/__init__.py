"""Lets someone else check the record: `export/` writes it, `verify/` and `replay/` read it back.

The three do not import each other. What they share is here, and in `record/`.
"""
