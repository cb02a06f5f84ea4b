"""Stored records as replies."""

import os
from collections.abc import Iterable
from typing import Any

from .. import models
from ..kernels.factory import KernelFactory
from ..outputs.bounds import head_and_tail
from ..record.integrity import load_run
from ..record.records import RunRecord
from ..record.store import SessionRow
from ..record.toolbox import ToolCallTable
from ..service import Managers
from ..settings import Paths
from ..workspace.workspace import artifact_dir


async def session_views(
    managers: Managers, paths: Paths, kernel_factory: KernelFactory, rows: Iterable[SessionRow]
) -> list[models.Session]:
    """An open session without a kernel shows the isolation that its next run will have.

    The settings may have changed since its last kernel. A closed one shows what it had.
    """
    views = [session_view(managers, paths, row) for row in rows]
    waiting = [view for view in views if view.state in ("stopped", "starting")]
    for kernel_name in {view.kernel_name for view in waiting}:
        if isolation := await kernel_factory.next_isolation(kernel_name):
            for view in waiting:
                if view.kernel_name == kernel_name:
                    view.isolation = isolation
    return views


def session_view(managers: Managers, paths: Paths, row: SessionRow) -> models.Session:
    live = managers.sessions.live.get(row.record.session_id)
    record = live.record if live else row.record
    kernel, active = (live.slot.ready, live.active) if live else (None, None)
    ledger = ToolCallTable(managers.store)
    return models.Session(
        **{
            name: getattr(record, name)
            for name in (
                "session_id",
                "name",
                "language",
                "provider",
                "kernel_name",
                "remote",
                "isolation",
                "cwd",
                "created_at",
            )
        },
        kernel_id=kernel.id if kernel else None,
        state=managers.sessions.state(record),
        state_reason=live.state_reason if live else None,
        notebook_path=os.path.relpath(paths.notebooks / record.notebook_name, paths.root),
        artifact_dir=artifact_dir(record.session_id),
        run_count=row.run_count,
        active_run_id=active.record.run_id if active else None,
        stated_state=ledger.stated(record.session_id),
        mail_count=ledger.with_user_count(record.session_id),
        last_activity=row.last_activity,
    )


def _status_fields(record: RunRecord) -> dict[str, Any]:
    derived = {
        "job_id": record.run_id,
        "attachment_count": len(record.attachments),
        "tool_call_count": sum(use.calls for use in record.tools),
    }
    return {
        name: getattr(record, name) for name in models.Status.model_fields if name not in derived
    } | derived


def status_view(record: RunRecord) -> models.Status:
    return models.Status(**_status_fields(record))


def run_view(managers: Managers, record: RunRecord) -> models.Run:
    stored = load_run(managers.store, record, quick=True)
    text, truncated = {}, {}
    stream: models.Stream
    for stream in ("stdout", "stderr"):
        log = stored.log(stream)
        text[stream], omitted = head_and_tail(
            log.read,
            log.size,
            max(1024, record.max_output_bytes // 2),
            lambda omitted, line: (
                f"[… {omitted:,} bytes omitted from line {line}; execution_read_log has them …]"
            ),
        )
        if gap := stored.gap(stream):
            text[stream] = gap.marker(record.run_id) + text[stream]
        if omitted or log.totals.dropped_bytes:
            truncated[stream] = models.Truncation(
                total_bytes=log.size + log.totals.dropped_bytes,
                total_lines=log.lines + log.totals.dropped_lines,
                omitted_bytes=omitted + log.totals.dropped_bytes,
            )
    attachments: list[models.Attachment] = []
    notices = list(record.notices)
    if stored.gaps:
        message = " ".join(gap.describe(record.run_id) for gap in stored.gaps)
        notices.append(models.Notice(code="output_lost", message=message))
    live = managers.sessions.live.get(record.session_id)
    if live and record.status == "queued" and live.state == "starting":
        message = f"The run waits because {live.state_reason}. Its timeout has not begun."
        notices.append(models.Notice(code="waiting_for_kernel", message=message))
    if unread := ToolCallTable(managers.store).unread_count(record.session_id):
        how = 'agent_tools.call("read_inbox") in Python, or `tools call read_inbox` in a shell'
        message = f"{unread} unread message(s). Run {how}."
        notices.append(models.Notice(code="mail_waiting", message=message))
    room = max(4096, record.max_output_bytes)
    for attachment in record.attachments:
        room -= len(attachment.model_dump_json())
        if room < 0:
            counts = f"{len(attachments)} of {len(record.attachments)} attachments"
            message = f"{counts} are listed here. execution_artifact_list has them all."
            notices.append(models.Notice(code="attachments_omitted", message=message))
            break
        attachments.append(attachment)
    return models.Run(
        **_status_fields(record),
        **{
            name: getattr(record, name)
            for name in ("result", "error", "exit_code", "state_lost", "auto_promoted", "usage")
        },
        stdout=text["stdout"],
        stderr=text["stderr"],
        truncated=truncated,
        attachments=attachments,
        summaries=record.summaries,
        notices=notices,
    )
