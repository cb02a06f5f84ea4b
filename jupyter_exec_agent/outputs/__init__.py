"""Turns what a kernel sends into small, clean text and files. No module here does I/O."""
