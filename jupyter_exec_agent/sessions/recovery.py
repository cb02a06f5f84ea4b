"""Finishes the runs and deletions that a crash of the server cut off. It blocks."""

import contextlib
import logging
import zlib
from datetime import UTC, datetime
from pathlib import Path

from ..clock import Clock
from ..errors import ExecAgentError, StorageUnavailable
from ..file_history.manager import FileHistory
from ..models import RunError, Stream
from ..outputs.bounds import one_line
from ..record.deletion import finish_deletion
from ..record.logs import Transcript
from ..record.records import LogTotals, RunRecord
from ..record.store import Store
from ..runs.repository import RunRepository, copy_output
from ..workspace.folder import Folder
from ..workspace.workspace import Workspace

_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
# No call is answered during recovery, so large attachments get only this long to be hashed.
_HASHING_SECS = 5
_LAST_LINE_BYTES = 200


def finish_pending_deletions(
    store: Store, workspace: Workspace, notebook_folder: Folder, log: logging.Logger
) -> None:
    for session_id in store.pending_deletions():
        try:
            finish_deletion(store, workspace, notebook_folder, session_id)
        except ExecAgentError as error:
            log.warning("%s", error)


def fail_unfinished_runs(
    store: Store, repository: RunRepository, files: FileHistory, clock: Clock
) -> list[RunRecord]:
    """Give each the status `failed`, with the output and files that reached the disk."""
    records = store.unfinished_runs()
    with contextlib.suppress(StorageUnavailable, OSError):  # the runs must end all the same
        files.recover(records)
    deadline = clock() + _HASHING_SECS
    for record in records:
        record.changes, record.change_count = files.views.summary(record.run_id)
        record.finished_at = record.started_at or record.created_at
        folder = store.files_of(record.session_id, record.run_id)
        for stream in _STREAMS:
            with contextlib.suppress(OSError):
                _recount_log(record, folder, stream)
        collector = repository.collector_for(record)
        with contextlib.suppress(OSError, ExecAgentError):
            collector.collect_files({}, out_of_time=lambda: clock() > deadline)
        copy_output(collector, record)

        when = "while the code ran" if record.started_at else "first, so the code did not run"
        when = "while it changed the files" if record.file_action else when
        message = f"The Jupyter server stopped abruptly {when}. The variables are lost."
        record.status = "failed"
        record.error = RunError(type="ServerCrashed", message=message)
        record.exit_code = 1
        record.state_lost = True
        store.save_run(record)
    return records


def _recount_log(record: RunRecord, folder: Path, stream: Stream) -> None:
    """A log is ahead of its run's row. Its last change is the best guess at the run's end."""
    changed_at = datetime.fromtimestamp((folder / stream).stat().st_mtime, UTC)
    record.finished_at = max(record.finished_at or changed_at, changed_at)
    totals = record.logs.setdefault(stream, LogTotals())
    log = Transcript(folder, record, stream, displays=False)
    lines = crc32 = 0
    for block in log.blocks():
        lines += block.count(b"\n")
        crc32 = zlib.crc32(block, crc32)
    if lines >= totals.lines:  # else the file has lost text, and the old totals will show the gap
        totals.lines = lines
        totals.size = log.size
        totals.crc32 = crc32
    if stream == "stdout" or not record.last_line:
        tail = log.read(max(0, log.size - _LAST_LINE_BYTES), _LAST_LINE_BYTES)
        last_line = tail.decode(errors="ignore").rstrip().rpartition("\n")[2]
        record.last_line = one_line(last_line) or record.last_line
