"""Hides an optional format check of jsonschema, which builds a grammar at each server's start."""

raise ImportError
