"""Turns what a kernel sends into small, clean text and files. No module here opens a file."""
