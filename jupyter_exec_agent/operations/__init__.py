"""The table of operations. Importing a module enters its operations."""

from . import exports, files, info, outputs, runs, sessions
from .table import OPERATIONS, Call, Document, Operation

__all__ = [
    "OPERATIONS",
    "Call",
    "Document",
    "Operation",
    "exports",
    "files",
    "info",
    "outputs",
    "runs",
    "sessions",
]
