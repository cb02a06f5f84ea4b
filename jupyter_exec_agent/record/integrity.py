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
from .records import LogTotals, OutputRecord, RunRecord, SummaryKind
from .store import Store

GapProblem = Literal["missing", "damaged"]

_BLOCK_BYTES = 2**20
# A quick check runs on the event loop, so it checks only the size of a log larger than this.
_QUICK_CHECK_BYTES = 2**18
_LOAD_ATTEMPTS = 3


class Gap(NamedTuple):
    """A part of a run's output whose file is missing or damaged."""

    part: str
    """`stdout`, `stderr`, `output N` (from 1), `task summary` or `session summary`."""
    problem: GapProblem

    def describe(self, run_id: str) -> str:
        return f"The record's copy of {self.part} of {run_id} is {self.problem}."

    def marker(self, run_id: str) -> str:
        """The line that is shown in place of the lost output."""
        return f"[{self.describe(run_id)}]\n"


def output_part(number: int) -> str:
    return f"output {number}"


def summary_part(kind: SummaryKind) -> str:
    return f"{kind} summary"


class StoredRun:
    """A run's record with its logs, large outputs and summaries, and any gaps in them.

    The constructor reads and checks the files, so it blocks. With `is_changing`, the files may be
    ahead of the record, and a mismatch is no gap. With `quick`, only the logs are checked.
    """

    def __init__(
        self, record: RunRecord, folder: Path, *, is_changing: bool = False, quick: bool = False
    ) -> None:
        self.record = record
        self._folder = folder
        self._is_changing = is_changing
        self._gaps: dict[str, Gap] = {}
        self._checked_sizes: dict[Stream, int] = {}
        self._files: dict[str, bytes] = {}
        # The event loop may be adding to a live record, so its collections are copied.
        self.outputs = list(record.outputs)
        self.summaries = list(record.summaries)
        for stream, totals in list(record.logs.items()):
            self._add_gap(stream, self._check_log(stream, totals, quick))
        if quick:
            return
        for number, output in enumerate(self.outputs, start=1):
            self._add_gap(output_part(number), self._load_output(output))
        for kind in self.summaries:
            json_problem = self._load_file(f"{kind}-summary.json")
            markdown_problem = self._load_file(f"{kind}-summary.md")
            self._add_gap(summary_part(kind), json_problem or markdown_problem)

    @property
    def gaps(self) -> list[Gap]:
        return list(self._gaps.values())

    def gap(self, part: str) -> Gap | None:
        return self._gaps.get(part)

    def file(self, name: str) -> bytes | None:
        """The content of a large output or a summary. None if it is missing or damaged."""
        return self._files.get(name)

    def log(self, stream: Stream, displays: bool = True) -> Transcript:
        """A reader of the log. If the log is damaged, it reads what is left."""
        size = self._checked_sizes.get(stream)
        return Transcript(self._folder, self.record, stream, displays, size)

    def whole_log(self, stream: Stream) -> Transcript:
        """Like `log`, but raises at a gap: counting or searching part of a log would mislead."""
        if gap := self.gap(stream):
            raise StorageUnavailable(
                gap.describe(self.record.run_id),
                "Run the code again, or ask the owner to restore state_dir from a backup. "
                "A zip export of the session has what is left.",
            )
        return self.log(stream)

    def summary_markdown(self, kind: SummaryKind) -> str:
        """A summary's text, or a line that says it is lost."""
        if content := self.file(f"{kind}-summary.md"):
            return content.decode()
        part = summary_part(kind)
        gap = self.gap(part) or Gap(part, "missing")
        return gap.marker(self.record.run_id)

    def _add_gap(self, part: str, problem: GapProblem | None) -> None:
        if problem:
            self._gaps[part] = Gap(part, problem)

    def _check_log(self, stream: Stream, totals: LogTotals, quick: bool) -> GapProblem | None:
        path = self._folder / stream
        try:
            file_size = path.stat().st_size
            if self._is_changing:
                return None
            # Bytes past the recorded size were never committed, and are not part of the record.
            size = file_size if totals.size is None else totals.size
            if file_size < max(size, self._min_legacy_size(stream)):
                return "damaged"
            check_size_only = quick and size > _QUICK_CHECK_BYTES
            if not check_size_only and not _log_matches(path, size, totals):
                return "damaged"
        except FileNotFoundError:
            return None if totals.size == 0 else "missing"
        except OSError:
            self._checked_sizes[stream] = 0
            return "damaged"
        if self.record.is_finished:
            self._checked_sizes[stream] = size
        return None

    def _min_legacy_size(self, stream: Stream) -> int:
        """A row from 0.1.0 has no log size, but stdout must at least reach its last display."""
        if stream != "stdout" or self.record.logs[stream].size is not None:
            return 0
        return max((output.at for output in self.outputs), default=0)

    def _load_output(self, output: OutputRecord) -> GapProblem | None:
        if output.blob:
            problem = self._load_file(output.blob)
            # When a display is updated, its old file is removed just before the row is saved.
            return None if problem == "missing" and self._is_changing else problem
        is_pending = self._is_changing or not self.record.is_finished
        return None if output.node or is_pending else "missing"

    def _load_file(self, name: str) -> GapProblem | None:
        check_cancelled()
        try:
            content = (self._folder / name).read_bytes()
        except FileNotFoundError:
            return "missing"
        except OSError:
            return "damaged"
        checksum = self.record.checksums.get(name)
        if checksum is None:
            is_intact = _is_well_formed(name, content)
        else:
            is_intact = zlib.crc32(content) == checksum
        if not is_intact:
            return "damaged"
        self._files[name] = content
        return None


def load_run(store: Store, record: RunRecord, *, quick: bool = False) -> StoredRun:
    """Load a run's files with a record that agrees with them, which may be newer than `record`.

    Late output changes even a finished run. So a mismatch counts as a gap only if nothing is
    writing to the run, and the row that was checked is still the latest.
    """
    folder = store.files_of(record.session_id, record.run_id)
    if record.inherited_from:  # nothing writes to a fork's copy
        return StoredRun(record, folder, quick=quick)
    if not record.is_finished and store.is_changing(record.run_id):
        return StoredRun(record, folder, is_changing=True, quick=quick)  # skips the growing log
    checked_row = None
    for _ in range(_LOAD_ATTEMPTS):
        run = StoredRun(record, folder, quick=quick)
        if not run.gaps:
            return run
        # Read the flag before the row, because a writer saves the row before it clears the flag.
        is_changing = store.is_changing(record.run_id)
        latest_row = store.run(record.run_id)
        if latest_row is None:
            raise NotFound(f"Run {record.run_id} has been deleted.", "List the sessions.")
        if is_changing:
            break
        if latest_row == checked_row:
            return run
        record = checked_row = latest_row
    return StoredRun(record, folder, is_changing=True, quick=quick)


def _log_matches(path: Path, size: int, totals: LogTotals) -> bool:
    if totals.crc32 is None:  # a row from 0.1.0 has only the number of lines
        return sum(block.count(b"\n") for block in _read_blocks(path, size)) >= totals.lines
    crc32 = 0
    for block in _read_blocks(path, size):
        crc32 = zlib.crc32(block, crc32)
    return crc32 == totals.crc32


def _read_blocks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
            check_cancelled()
            yield block


def _is_well_formed(name: str, content: bytes) -> bool:
    """The best check there is for a file that was stored without a checksum."""
    try:
        text = content.decode()
        if not name.endswith(".json"):
            return bool(text.strip())
        node = json.loads(text)
    except ValueError:
        return False
    return isinstance(node, dict) and "output_type" in node and isinstance(node.get("data"), dict)
