"""Runs a recorded notebook again, and compares the outputs."""
