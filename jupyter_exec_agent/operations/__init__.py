"""Everything that a caller can do, as one table of operations. `table.py` shows how to add one."""

from . import (  # noqa: F401 (importing a module registers its operations)
    access,
    attention,
    changes,
    checkpoints,
    exports,
    file_edits,
    files,
    history,
    info,
    notebook_review,
    notebooks,
    outputs,
    previews,
    replays,
    runs,
    sessions,
    shortcuts,
    tasks,
    tokens,
    toolbox,
)
from .scope import invoke
from .table import OPERATIONS, Call, Document, Operation

__all__ = ["OPERATIONS", "Call", "Document", "Operation", "invoke"]
