"""Remembers where each run's cells are in a notebook file, in memory that does not grow."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_MAX_MEMORY_BYTES = 2**16


class WrittenRun(NamedTuple):
    """A run's cells in the file: their length in bytes, and their lines in the manifest."""

    run_id: str
    length: int
    manifest: list[str]
    has_gaps: bool


class WrittenRuns:
    """A list that is filled once, and then read one pass at a time.

    A long one moves to a file without a name in `folder`, which code must not be able to reach.
    """

    def __init__(self, folder: Path) -> None:
        self.count = 0
        self.has_gaps = False
        self._file = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115

    def append(self, run: WrittenRun) -> None:
        self._file.write(json.dumps(run).encode() + b"\n")
        self.count += 1
        self.has_gaps |= run.has_gaps

    def __iter__(self) -> Iterator[WrittenRun]:
        self._file.seek(0)
        return (WrittenRun(*json.loads(line)) for line in self._file)

    def close(self) -> None:
        self._file.close()
