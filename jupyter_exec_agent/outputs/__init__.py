"""Turns what a kernel sends into small, clean text and files. It opens none of a session's."""
