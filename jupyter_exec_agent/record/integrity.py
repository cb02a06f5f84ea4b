"""Checks a run's files against its row in the store, so that lost output is never read as empty."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ..errors import NotFound, StorageUnavailable
from ..models import Stream
from ..workers import check_cancelled
from .logs import Transcript
from .records import LogTotals, OutputRecord, RunRecord
from .store import Store

Problem = Literal["missing", "damaged"]
SummaryKind = Literal["task", "session"]

_BLOCK_BYTES = 2**20
# A reply is made on the event loop, so of a larger log it checks the size alone.
_QUICK_CHECK_BYTES = 2**18
_ATTEMPTS = 3


class Gap(NamedTuple):
    """Something that a run put out, and that the record no longer holds whole."""

    part: str
    """`stdout`, `stderr`, `output N` (from 1), `task summary` or `session summary`."""
    problem: Problem

    def describe(self, run_id: str) -> str:
        return f"The record's copy of {self.part} of {run_id} is {self.problem}."

    def marker(self, run_id: str) -> str:
        return f"[{self.describe(run_id)}]\n"


class StoredRun:
    """A run's logs and large outputs, with the gaps in them. Making one reads the files."""

    def __init__(
        self, record: RunRecord, folder: Path, *, is_changing: bool = False, quick: bool = False
    ) -> None:
        """While `is_changing`, the files may be ahead of the record. `quick` checks logs only."""
        self.record, self._folder = record, folder
        self._is_changing = is_changing
        self._gaps: dict[str, Gap] = {}
        self._checked_sizes: dict[Stream, int] = {}
        self._files: dict[str, bytes] = {}
        # The event loop may be adding to a live record, so these are copies.
        self.outputs, self.summaries = list(record.outputs), list(record.summaries)
        for stream, totals in list(record.logs.items()):
            self._note(stream, self._check_log(stream, totals, quick))
        if not quick:
            for number, output in enumerate(self.outputs, start=1):
                self._note(f"output {number}", self._load_output(output))
            for kind in self.summaries:
                problems = [self._load(f"{kind}-summary.{suffix}") for suffix in ("json", "md")]
                self._note(f"{kind} summary", problems[0] or problems[1])

    @property
    def gaps(self) -> list[Gap]:
        return list(self._gaps.values())

    def gap(self, part: str) -> Gap | None:
        return self._gaps.get(part)

    def file(self, name: str) -> bytes | None:
        """A large output or a summary. None unless it is whole."""
        return self._files.get(name)

    def log(self, stream: Stream, displays: bool = True) -> Transcript:
        """Of a damaged log, what is left."""
        size = self._checked_sizes.get(stream)
        return Transcript(self._folder, self.record, stream, displays, size)

    def whole_log(self, stream: Stream) -> Transcript:
        """For a reader that counts or searches lines, to whom a part of a log would be a lie."""
        if gap := self.gap(stream):
            raise StorageUnavailable(
                gap.describe(self.record.run_id),
                "Run the code again, or ask the owner to restore state_dir from a backup. "
                "A zip export of the session has what is left.",
            )
        return self.log(stream)

    def summary_markdown(self, kind: SummaryKind) -> str:
        if content := self.file(f"{kind}-summary.md"):
            return content.decode()
        return (self.gap(f"{kind} summary") or Gap(f"{kind} summary", "missing")).marker(
            self.record.run_id
        )

    def _note(self, part: str, problem: Problem | None) -> None:
        if problem:
            self._gaps[part] = Gap(part, problem)

    def _check_log(self, stream: Stream, totals: LogTotals, quick: bool) -> Problem | None:
        path = self._folder / stream
        try:
            found_size = path.stat().st_size
            if self._is_changing:
                return None
            # Bytes past the recorded size were never committed, and are not part of the record.
            size = found_size if totals.size is None else totals.size
            if found_size < max(size, self._last_display_offset(stream)):
                return "damaged"
            if not (quick and size > _QUICK_CHECK_BYTES) and not _matches(path, size, totals):
                return "damaged"
        except FileNotFoundError:
            return None if totals.size == 0 else "missing"
        except OSError:
            self._checked_sizes[stream] = 0
            return "damaged"
        if self.record.terminal:
            self._checked_sizes[stream] = size
        return None

    def _last_display_offset(self, stream: Stream) -> int:
        """With the count of lines, it is all that an older row says about a log's length."""
        if stream != "stdout" or self.record.logs[stream].size is not None:
            return 0
        return max((output.at for output in self.outputs), default=0)

    def _load_output(self, output: OutputRecord) -> Problem | None:
        if output.blob:
            problem = self._load(output.blob)
            # An updated display's old file is removed just before the row is saved.
            return None if problem == "missing" and self._is_changing else problem
        is_pending = self._is_changing or not self.record.terminal
        return None if output.node or is_pending else "missing"

    def _load(self, name: str) -> Problem | None:
        check_cancelled()
        try:
            content = (self._folder / name).read_bytes()
        except FileNotFoundError:
            return "missing"
        except OSError:
            return "damaged"
        expected = self.record.checksums.get(name)
        is_whole = _parses(name, content) if expected is None else zlib.crc32(content) == expected
        if not is_whole:
            return "damaged"
        self._files[name] = content
        return None


def load_run(store: Store, record: RunRecord, *, quick: bool = False) -> StoredRun:
    """A run's files, and a record that agrees with them. It may be newer than the one given.

    Late output changes even a finished run. So a mismatch is a gap only if nothing is writing to
    the run and its row is the one that was checked.
    """
    folder = store.files_of(record.session_id, record.run_id)
    if not record.terminal and store.is_changing(record.run_id):  # spares reading a growing log
        return StoredRun(record, folder, is_changing=True, quick=quick)
    checked = None
    for _ in range(_ATTEMPTS):
        run = StoredRun(record, folder, quick=quick)
        if not run.gaps:
            return run
        # In this order: a writer clears the flag after it has saved the row.
        is_changing = store.is_changing(record.run_id)
        latest = store.run(record.run_id)
        if latest is None:
            raise NotFound(f"Run {record.run_id} has been deleted.", "List the sessions.")
        if is_changing:
            break
        if latest == checked:
            return run
        record = checked = latest
    return StoredRun(record, folder, is_changing=True, quick=quick)


def _matches(path: Path, size: int, totals: LogTotals) -> bool:
    if totals.crc32 is None:
        return sum(block.count(b"\n") for block in _blocks(path, size)) >= totals.lines
    crc32 = 0
    for block in _blocks(path, size):
        crc32 = zlib.crc32(block, crc32)
    return crc32 == totals.crc32


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
            check_cancelled()
            yield block


def _parses(name: str, content: bytes) -> bool:
    """The best check there is for a file that was stored without a checksum."""
    try:
        text = content.decode()
        if not name.endswith(".json"):
            return bool(text.strip())
        node = json.loads(text)
    except ValueError:
        return False
    return isinstance(node, dict) and "output_type" in node and isinstance(node.get("data"), dict)
