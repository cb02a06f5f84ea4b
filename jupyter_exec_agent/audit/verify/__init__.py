"""Checks an export against its signature."""
