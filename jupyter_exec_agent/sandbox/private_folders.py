"""Where kernels' private folders go. Each holds one kernel's sockets and temporary files."""

import os
import tempfile
from pathlib import Path

from .policy import Policy

KERNELS_PREFIX = "exec-agent-"
"""Starts the name of the folder that holds every kernel's private folder."""
# A Unix socket's path holds little over 100 bytes, and the names beneath the root need the rest.
_ROOT_LIMIT_BYTES = 55
_LEAST_ACCESS_FIRST = (None, "read", "write")


def temporary_folders() -> list[Path]:
    names = [tempfile.gettempdir(), "/tmp", "/var/tmp", os.environ.get("XDG_RUNTIME_DIR")]
    return [Path(name).resolve() for name in names if name]


def temporary_root(policy: Policy) -> Path:
    """Of the system's temporary folders with a short path, the one that code can do least with."""
    usable = [
        path
        for path in temporary_folders()
        if len(os.fsencode(path)) < _ROOT_LIMIT_BYTES and os.access(path, os.W_OK)
    ]
    if not usable:
        return Path(tempfile.gettempdir()).resolve()
    return min(usable, key=lambda path: _LEAST_ACCESS_FIRST.index(policy.access(path)))
