"""Starts the systems under test, and cleans up after them."""

import contextlib
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from . import processes
from .systems import System

SystemT = TypeVar("SystemT", bound=System)


class Testbed(contextlib.ExitStack):
    """Owns running systems and their temporary folders. Leaving it stops and removes them."""

    def __init__(self, kinds: Sequence[type[System]] = ()) -> None:
        """`kinds` are the systems that this run of the benchmark compares."""
        super().__init__()
        self.kinds = kinds

    @cached_property
    def shared_systems(self) -> list[System]:
        """One of each kind, for workloads that need no fresh server: starting one is slow."""
        return self.start(self.kinds)

    def new_folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="speed-", ignore_cleanup_errors=True)
        return Path(self.enter_context(folder))

    def start(self, kinds: Sequence[type[SystemT]]) -> list[SystemT]:
        """Start one system of each kind, and wait until all are ready and idle."""
        systems = [
            self.enter_context(contextlib.closing(kind(self.new_folder()))) for kind in kinds
        ]
        for system in systems:
            system.wait_until_ready()
        processes.wait_until_idle()
        return systems
