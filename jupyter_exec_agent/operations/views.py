"""Builds the API's reply models from stored records."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from .. import models
from ..kernels.factory import KernelFactory
from ..managers import Managers
from ..outputs.bounds import head_and_tail
from ..record.integrity import StoredRun, load_run
from ..record.records import RunRecord
from ..record.store import SessionRow
from ..record.toolbox import ToolCallTable
from ..settings import Paths
from ..workspace.layout import artifact_dir
from .arguments import MIN_REPLY_BYTES

_MIN_ATTACHMENT_LIST_BYTES = 4096


async def session_views(
    managers: Managers, paths: Paths, kernel_factory: KernelFactory, rows: Iterable[SessionRow]
) -> list[models.Session]:
    """Like `session_view`, but an open session without a kernel shows its next kernel's isolation.

    The settings may have changed since its last kernel ran. A closed session shows what it had.
    """
    views = [session_view(managers, paths, row) for row in rows]
    without_kernel = [view for view in views if view.state in ("stopped", "starting")]
    for kernel_name in {view.kernel_name for view in without_kernel}:
        if isolation := await kernel_factory.next_isolation(kernel_name):
            for view in without_kernel:
                if view.kernel_name == kernel_name:
                    view.isolation = isolation
    return views


def session_view(managers: Managers, paths: Paths, row: SessionRow) -> models.Session:
    live = managers.sessions.live.get(row.record.session_id)
    record = live.record if live else row.record
    kernel = live.slot.ready_kernel if live else None
    active_run = live.active_run if live else None
    tool_calls = ToolCallTable(managers.store)
    return models.Session(
        session_id=record.session_id,
        name=record.name,
        language=record.language,
        provider=record.provider,
        kernel_name=record.kernel_name,
        kernel_id=kernel.id if kernel else None,
        state=managers.sessions.state(record),
        state_reason=live.state_reason if live else None,
        remote=record.remote,
        isolation=record.isolation,
        cwd=record.cwd,
        notebook_path=os.path.relpath(paths.notebooks / record.notebook_name, paths.root),
        artifact_dir=artifact_dir(record.session_id),
        run_count=row.run_count,
        active_run_id=active_run.record.run_id if active_run else None,
        stated_state=tool_calls.stated_state(record.session_id),
        mail_count=tool_calls.user_mail_count(record.session_id),
        created_at=record.created_at,
        last_activity=row.last_activity,
    )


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
        "attachment_count": len(record.attachments),
        "tool_call_count": sum(use.calls for use in record.tools),
    }


def status_view(record: RunRecord) -> models.Status:
    return models.Status(**_status_fields(record))


def run_view(managers: Managers, record: RunRecord) -> models.Run:
    """The run with as much of its output as fits in a reply."""
    stored = load_run(managers.store, record, quick=True)
    text, truncated = {}, {}
    stream: models.Stream
    for stream in ("stdout", "stderr"):
        text[stream], truncation = _bounded_text(record, stored, stream)
        if truncation:
            truncated[stream] = truncation
    attachments = _attachments_that_fit(record)
    notices = [*record.notices, *_reply_notices(managers, record, stored, len(attachments))]
    return models.Run(
        **_status_fields(record),
        stdout=text["stdout"],
        stderr=text["stderr"],
        truncated=truncated,
        result=record.result,
        error=record.error,
        exit_code=record.exit_code,
        attachments=attachments,
        summaries=record.summaries,
        notices=notices,
        state_lost=record.state_lost,
        auto_promoted=record.auto_promoted,
        usage=record.usage,
    )


def _bounded_text(
    record: RunRecord, stored: StoredRun, stream: models.Stream
) -> tuple[str, models.Truncation | None]:
    """The start and end of a stream's log. Each of the two streams gets half of the reply."""
    log = stored.log(stream)
    max_bytes = max(MIN_REPLY_BYTES, record.max_output_bytes // 2)
    text, omitted = head_and_tail(log.read, log.size, max_bytes, _omission_marker)
    if gap := stored.gap(stream):
        text = gap.marker(record.run_id) + text
    if not omitted and not log.totals.dropped_bytes:
        return text, None
    return text, models.Truncation(
        total_bytes=log.size + log.totals.dropped_bytes,
        total_lines=log.lines + log.totals.dropped_lines,
        omitted_bytes=omitted + log.totals.dropped_bytes,
    )


def _omission_marker(omitted: int, line: int) -> str:
    return f"[… {omitted:,} bytes omitted from line {line}; execution_read_log has them …]"


def _attachments_that_fit(record: RunRecord) -> list[models.Attachment]:
    attachments = []
    budget = max(_MIN_ATTACHMENT_LIST_BYTES, record.max_output_bytes)
    for attachment in record.attachments:
        budget -= len(attachment.model_dump_json())
        if budget < 0:
            break
        attachments.append(attachment)
    return attachments


def _reply_notices(
    managers: Managers, record: RunRecord, stored: StoredRun, attachments_listed: int
) -> Iterator[models.Notice]:
    """Notices that are true only at the time of this reply, and so are not stored with the run."""
    if stored.gaps:
        message = " ".join(gap.describe(record.run_id) for gap in stored.gaps)
        yield models.Notice(code="output_lost", message=message)
    live = managers.sessions.live.get(record.session_id)
    if live and record.status == "queued" and live.state == "starting":
        message = f"The run waits because {live.state_reason}. Its timeout has not begun."
        yield models.Notice(code="waiting_for_kernel", message=message)
    if unread := ToolCallTable(managers.store).unread_count(record.session_id):
        how = 'agent_tools.call("read_inbox") in Python, or `tools call read_inbox` in a shell'
        yield models.Notice(code="mail_waiting", message=f"{unread} unread message(s). Run {how}.")
    if attachments_listed < len(record.attachments):
        counts = f"{attachments_listed} of {len(record.attachments)} attachments"
        message = f"{counts} are listed here. execution_artifact_list has them all."
        yield models.Notice(code="attachments_omitted", message=message)
