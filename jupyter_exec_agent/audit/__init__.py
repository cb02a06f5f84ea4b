"""The record for someone else: exporting it, verifying it and replaying it."""
