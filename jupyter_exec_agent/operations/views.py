"""Builds the replies about a session from its record."""

import os
from collections.abc import Iterable

from .. import models
from ..checkpoints.checkpointer import why_unsupported
from ..kernels.factory import KernelFactory
from ..managers import Managers
from ..record.store import SessionRow
from ..record.toolbox import ToolCallTable
from ..settings import Paths
from ..workspace.layout import artifact_dir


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
    restorable = managers.restorer.restorable(record.session_id)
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
        project=record.project,
        interpreter=record.interpreter,
        notebook_path=os.path.relpath(paths.notebooks / record.notebook_name, paths.root),
        artifact_dir=artifact_dir(record.session_id),
        run_count=row.run_count,
        active_run_id=active_run.record.run_id if active_run else None,
        stated_state=tool_calls.stated_state(record.session_id),
        mail_count=tool_calls.user_mail_count(record.session_id),
        created_at=record.created_at,
        last_activity=row.last_activity,
        can_checkpoint=why_unsupported(record) is None,
        restorable=restorable.view() if restorable else None,
        grants=[] if record.closed else managers.access.grants.labels(record.session_id),
        fork_of=record.fork_of,
        forked_after_run_id=record.forked_after_run_id,
    )
