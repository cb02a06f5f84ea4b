"""Readies a record that was just opened, and ends what a crash cut off. It blocks."""

import contextlib
import time
import zlib
from datetime import UTC, datetime

from ..errors import ExecAgentError
from ..models import RunError, Stream
from ..outputs.bounds import one_line
from ..record import catalog
from ..record.deletion import finish_deletion
from ..record.logs import Transcript
from ..record.records import LogTotals, RunRecord
from ..runs.host import Host
from ..workspace.folder import Folder

_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
# No call is answered during recovery, so large attachments get only this long to be hashed.
_HASHING_SECS = 5


def recover(host: Host) -> None:
    try:
        catalog.bind(host.settings, host.paths)
    except OSError as error:  # a full disk must not keep the record shut
        host.log.warning("The record will not follow the project if it is moved: %s", error)
    host.kernel_factory.remove_runtime_files()
    for session_id in host.store.pending_deletions():
        try:
            finish_deletion(host.store, host.workspace, Folder(host.paths.notebooks), session_id)
        except ExecAgentError as error:
            host.log.warning("%s", error)
    deadline = time.monotonic() + _HASHING_SECS
    for record in host.store.unfinished_runs():
        files = host.capture(record).files
        record.finished_at = record.started_at or record.created_at
        for stream in _STREAMS:
            with contextlib.suppress(OSError):
                _catch_up(host, record, stream)
        with contextlib.suppress(OSError, ExecAgentError):
            files.collect({}, out_of_time=lambda: time.monotonic() > deadline)
        when = "while the code ran" if record.started_at else "first, so the code did not run"
        message = f"The Jupyter server stopped abruptly {when}. The variables are lost."
        record.error = RunError(type="ServerCrashed", message=message)
        record.status, record.exit_code, record.state_lost = "failed", 1, True
        host.store.save_run(record)


def _catch_up(host: Host, record: RunRecord, stream: Stream) -> None:
    """A log is ahead of its run's row. Its last change is the best guess at the run's end."""
    folder = host.store.files_of(record.session_id, record.run_id)
    changed_at = datetime.fromtimestamp((folder / stream).stat().st_mtime, UTC)
    record.finished_at = max(record.finished_at or changed_at, changed_at)
    totals = record.logs.setdefault(stream, LogTotals())
    log = Transcript(folder, record, stream, displays=False)
    lines = crc32 = 0
    for block in log.blocks():
        lines += block.count(b"\n")
        crc32 = zlib.crc32(block, crc32)
    if lines >= totals.lines:  # else the file has lost text, and the old totals will show the gap
        totals.lines, totals.size, totals.crc32 = lines, log.size, crc32
    if stream == "stdout" or not record.last_line:
        tail = log.read(max(0, log.size - 200), 200).decode(errors="ignore")
        record.last_line = one_line(tail.rstrip().rpartition("\n")[2]) or record.last_line
