"""Builds the replies about a run from its record: bounded for programs, and compact for models."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from .. import models, workers
from ..checkpoints.wording import describe_restorable
from ..inkernel.protocol import STREAMS
from ..managers import Managers
from ..outputs import compact
from ..outputs.bounds import head_and_tail
from ..outputs.stored_outputs import with_prompts
from ..record.integrity import StoredRun, load_run
from ..record.logs import Transcript
from ..record.records import RunRecord
from ..record.tables import load_tables
from ..record.toolbox import ToolCallTable
from .arguments import MIN_REPLY_BYTES
from .cursors import AttachmentLines, Position, Text, cursor_at_end, positions_after

_MIN_ATTACHMENT_LIST_BYTES = 4096
# Repeats are counted in all of a text up to this size. A larger one is cut first.
_MAX_COMPACTED_BYTES = 4 * 2**20
_MAX_COMPACTED_LINES = 100_000
# Compacting less than this takes less time than handing it to a thread.
_SMALL_TEXT_BYTES = 8 * 1024


def status_view(record: RunRecord, code: str | None = None) -> models.Status:
    """Its error has no traceback, so that a list of them stays small."""
    error = record.error.model_copy(update={"traceback": ""}) if record.error else None
    return models.Status(**_status_fields(record), error=error, code=code)


async def run_view(
    managers: Managers, record: RunRecord, *, for_model: bool, since: str | None = None
) -> models.Run:
    """The run with as much of its output as fits in a reply. With `since`, only what is new."""
    stored = load_run(managers.store, record, quick=True)
    logs = [stored.log(stream) for stream in STREAMS]
    texts: list[Text] = [*logs, AttachmentLines(record.attachments)]
    *log_starts, attachments_start = positions_after(since, record.run_id, texts)
    # Each of the two streams gets half of the reply.
    max_bytes = max(MIN_REPLY_BYTES, record.max_output_bytes // 2)
    parts = [_LogPart(log, start, max_bytes) for log, start in zip(logs, log_starts, strict=True)]
    new_attachments = record.attachments[attachments_start.line :]
    attachments = _attachments_that_fit(new_attachments, record.max_output_bytes)
    notices = [*record.notices, *_reply_notices(managers, record, stored)]
    if len(attachments) < len(new_attachments):
        counts = f"{len(attachments)} of {len(new_attachments)} attachments"
        message = f"{counts} are listed here. execution_artifact_list has them all."
        notices.append(models.Notice(code="attachments_omitted", message=message))
    run = models.Run(
        **_status_fields(record),
        stdout=parts[0].text,
        stderr=parts[1].text,
        truncated={
            stream: part.truncation
            for stream, part in zip(STREAMS, parts, strict=True)
            if part.truncation
        },
        result=record.result,
        error=record.error,
        exit_code=record.exit_code,
        attachments=attachments,
        summaries=record.summaries,
        notices=notices,
        state_lost=record.state_lost,
        auto_promoted=record.auto_promoted,
        usage=record.usage,
        changes=record.changes,
        cursor=cursor_at_end(record.run_id, texts),
    )
    if record.cell and run.error:
        run.error = run.error.model_copy(update={"traceback": with_prompts(run.error.traceback)})
    if for_model:
        await _compact(run, record, parts, managers.store.files_of(run.session_id, run.run_id))
    for stream in STREAMS:
        if gap := stored.gap(stream):
            setattr(run, stream, gap.marker(record.run_id) + getattr(run, stream))
    return run


class _LogPart:
    """A stream's log from a position on, and its start and end if it is over `max_bytes`."""

    def __init__(self, log: Transcript, start: Position, max_bytes: int) -> None:
        self.size = log.size - start.offset
        self._log = log
        self._start = start
        self._max_bytes = max_bytes
        self.text, omitted = head_and_tail(self._read, self.size, max_bytes, self._omission_marker)
        self.truncation: models.Truncation | None = None
        if omitted or log.totals.dropped_bytes:
            self.truncation = models.Truncation(
                total_bytes=log.size + log.totals.dropped_bytes,
                total_lines=log.lines + log.totals.dropped_lines,
                omitted_bytes=omitted + log.totals.dropped_bytes,
            )

    def compact_text(self, tables: compact.Tables, *, is_stderr: bool) -> str:
        """It is made compact before it is cut, so that more of it fits and its counts are whole."""
        text = self.text
        is_cut = self.size > self._max_bytes
        is_huge = is_cut and (
            self.size > _MAX_COMPACTED_BYTES
            or self._log.lines - self._start.line > _MAX_COMPACTED_LINES
        )
        if is_cut and not is_huge:
            text = self._read(0, self.size).decode(errors="replace")
        lines = compact.compact_lines(text, tables, is_stderr=is_stderr)
        compacted = "".join(line.text for line in lines)
        if compacted == text:
            return self.text
        if is_huge:
            return compacted
        return compact.bounded(lines, self._max_bytes, self._start.line + 1)

    def _read(self, offset: int, length: int) -> bytes:
        return self._log.read(self._start.offset + offset, length) if length else b""

    def _omission_marker(self, omitted: int, line: int) -> str:
        where = f"from line {self._start.line + line}"
        return f"[… {omitted:,} bytes omitted {where}; execution_read_log has them …]"


async def _compact(run: models.Run, record: RunRecord, parts: list[_LogPart], folder: Path) -> None:
    """Change the reply's texts to the forms that a model reads."""
    stdout, stderr = parts
    result = record.result
    exact_result = record.result_for_model if result is not None else None

    def compact_texts() -> None:
        may_hold_table = "\n" in stdout.text.strip() or stderr.size or isinstance(result, str)
        tables = load_tables(folder) if may_hold_table else {}
        run.stdout = stdout.compact_text(tables, is_stderr=False)
        run.stderr = stderr.compact_text(tables, is_stderr=True)
        run.result = _compact_result(exact_result or result, tables)

    if stdout.size + stderr.size > _SMALL_TEXT_BYTES:
        await workers.RUN_OUTPUTS.run(compact_texts)
    else:
        compact_texts()


def _compact_result(value: JsonValue, tables: compact.Tables) -> JsonValue:
    if isinstance(value, list):
        return [_compact_result(item, {}) for item in value]
    if isinstance(value, dict):
        return {key: _compact_result(item, {}) for key, item in value.items()}
    return compact.compact_value(value, tables) if isinstance(value, str) else value


def _status_fields(record: RunRecord) -> dict[str, Any]:
    return {
        "run_id": record.run_id,
        "job_id": record.run_id,
        "session_id": record.session_id,
        "status": record.status,
        "terminal": record.is_finished,
        "background": record.background,
        "description": record.description,
        "first_line": record.first_line,
        "language": record.language,
        "actor": record.actor,
        "created_at": record.created_at,
        "started_at": record.started_at,
        "finished_at": record.finished_at,
        "duration_ms": record.duration_ms,
        "last_line": record.last_line,
        "progress": record.progress if record.status == "running" else None,
        "attachment_count": len(record.attachments),
        "tool_call_count": sum(use.calls for use in record.tools),
        "is_restore": record.restore is not None,
        "undone_by": record.undone_by,
        "hosts": record.hosts,
        "file_action": record.file_action,
        "cell": record.cell,
        "change_count": record.change_count,
    }


def _attachments_that_fit(
    attachments: list[models.Attachment], max_output_bytes: int
) -> list[models.Attachment]:
    fitting = []
    budget = max(_MIN_ATTACHMENT_LIST_BYTES, max_output_bytes)
    for attachment in attachments:
        budget -= len(attachment.model_dump_json())
        if budget < 0:
            break
        fitting.append(attachment)
    return fitting


def _reply_notices(
    managers: Managers, record: RunRecord, stored: StoredRun
) -> Iterator[models.Notice]:
    """Notices that are true only at the time of this reply, and so are not stored with the run."""
    if stored.gaps:
        message = " ".join(gap.describe(record.run_id) for gap in stored.gaps)
        yield models.Notice(code="output_lost", message=message)
    if record.state_lost or any(notice.code == "fresh_kernel" for notice in record.notices):
        yield from _restorable_notice(managers, record)
    if record.cell and record.cell.cells_left and record.background and not record.error:
        message = (
            f"{record.cell.cells_left} more cell(s) were to run after it. Repeat notebook_run."
        )
        yield models.Notice(code="cells_follow", message=message)
    live = managers.sessions.live.get(record.session_id)
    if live and record.status == "queued" and live.state == "starting":
        message = f"The run waits because {live.state_reason}. Its timeout has not begun."
        yield models.Notice(code="waiting_for_kernel", message=message)
    if unread := ToolCallTable(managers.store).unread_count(record.session_id):
        how = 'agent_tools.call("read_inbox") in Python, or `tools call read_inbox` in a shell'
        yield models.Notice(code="mail_waiting", message=f"{unread} unread message(s). Run {how}.")


def _restorable_notice(managers: Managers, record: RunRecord) -> Iterator[models.Notice]:
    """A state that was saved after this run ended is not the one whose loss it reports."""
    checkpoint = managers.restorer.restorable(record.session_id)
    if checkpoint is None:
        return
    is_later = record.finished_at is not None and checkpoint.created_at > record.finished_at
    if not is_later or checkpoint.after_run_id == record.run_id:
        is_closed = managers.sessions.row(record.session_id).record.closed
        later = managers.restorer.runs_after(checkpoint)
        message = describe_restorable(checkpoint, later, is_closed=is_closed)
        yield models.Notice(code="restorable", message=message)
