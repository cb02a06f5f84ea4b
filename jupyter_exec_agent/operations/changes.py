"""Operations that list the files that runs changed, with diffs."""

import os
from collections.abc import Sequence

from .. import models, workers
from ..file_history.area import name_of
from ..managers import Managers
from .arguments import Path, SessionArguments
from .outputs import RunIdArguments
from .paging import PageArguments
from .table import Call, operation


class ChangesArguments(PageArguments):
    """Arguments that choose among changes."""

    path: Path | None = None
    """Only this file, with a longer diff and both of its texts."""
    root: models.ChangeRoot | None = None


class RunChangesArguments(ChangesArguments, RunIdArguments):
    """Arguments of `get_run_changes`."""


class SessionChangesArguments(ChangesArguments, SessionArguments):
    """Arguments of `get_session_changes`."""


@operation("GET /runs/{run_id}/changes", jupyter_resource="contents", tool=False)
async def get_run_changes(call: Call, arguments: RunChangesArguments) -> models.ChangeList:
    """The files that a run changed, each with its diff."""
    managers = await call.service.managers()
    record, _ = managers.sessions.find_run(arguments.run_id)
    return await workers.FILES.run(_page, call, managers, [record.run_id], arguments)


@operation("GET /sessions/{session_id}/changes", jupyter_resource="contents", tool=False)
async def get_session_changes(call: Call, arguments: SessionChangesArguments) -> models.ChangeList:
    """What all of a session's runs changed, from before the first to after the last."""
    managers = await call.service.managers()
    session_id = managers.sessions.row(arguments.session_id).record.session_id
    run_ids = await workers.FILES.run(managers.files.tables.runs_with_changes, session_id)
    return await workers.FILES.run(_page, call, managers, run_ids, arguments)


def _page(
    call: Call, managers: Managers, run_ids: Sequence[str], arguments: ChangesArguments
) -> models.ChangeList:
    views, wanted = managers.files.views, arguments.path and os.path.normpath(arguments.path)
    changed = views.changed_files(run_ids)
    if wanted or arguments.root:
        named = ((net, name_of(net.path, call.service.paths)) for net in changed)
        changed = [
            net
            for net, name in named
            if wanted in (None, name.path) and arguments.root in (None, name.root)
        ]
    numbered = enumerate(changed[arguments.after :], start=arguments.after + 1)
    page, cursor = arguments.page(
        ((number, views.with_diff(net, is_whole=bool(wanted))) for number, net in numbered),
        lambda change: len(change.path) + len(change.diff or ""),
    )
    return models.ChangeList(changes=page, change_count=len(changed), next_cursor=cursor)
