"""Detects Windows, where this package refuses to run code.

Sessions need POSIX: process groups, Unix sockets, and opening files without following links.
Nothing in this package may import the modules that use those.
"""

import os
import sys

from ..errors import UnsupportedPlatform


def is_windows() -> bool:
    return os.name == "nt" or sys.platform == "win32"


def refusal() -> UnsupportedPlatform:
    return UnsupportedPlatform(
        "jupyter-exec-agent does not run on Windows outside WSL.",
        "Install Jupyter and this package in WSL, the Windows Subsystem for Linux. From Windows, "
        "the client and the commands that take --url can use a server there or on another machine.",
    )
