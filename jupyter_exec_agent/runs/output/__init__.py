"""Collects what a run puts out: text, displays and files."""
