"""The table of operations. Importing a module enters its operations."""

from . import exports, files, info, outputs, runs, sessions, shortcuts, tasks, toolbox  # noqa: F401
from .table import OPERATIONS, Call, Document, Operation

__all__ = ["OPERATIONS", "Call", "Document", "Operation"]
