"""Operations that run a session's record again and compare the results."""

from ..audit.export.formats import export
from ..models import Replay
from ..settings import ExecAgentSettings
from .arguments import Seconds, SessionArguments
from .table import Call, operation


class ReplayArguments(SessionArguments):
    """Arguments that name a session, and say how long to wait for its replay."""

    wait_secs: Seconds = 0
    """How long to wait for the replay to end."""


@operation("POST /sessions/{session_id}/replay", action="execute", status=202, tool=False)
async def start_replay(call: Call, arguments: ReplayArguments) -> Replay:
    """Run the session's record again in a fresh kernel and a scratch copy of the workspace, and
    compare. If a replay of the session is already running, this returns that one."""
    service = call.service
    service.check_enabled()
    managers = await service.managers()
    record = managers.sessions.row(arguments.session_id).record
    setting_names = ExecAgentSettings.class_trait_names(config=True)
    plan = {
        "project": str(service.paths.root),
        "workspace": str(service.paths.workspace),
        "settings": {name: getattr(service.settings, name) for name in setting_names},
        "secrets": [*map(str, service.confinement.secrets)],
    }
    notebook = export(managers.store, service.workspace, record, "audit", "ipynb").blocks
    replay = service.replays.start(record.session_id, plan, notebook)
    return await replay.wait(arguments.wait_secs)


@operation("GET /sessions/{session_id}/replay", jupyter_resource="contents", tool=False)
async def get_replay(call: Call, arguments: ReplayArguments) -> Replay:
    """The progress, or the result, of the session's latest replay."""
    record = (await call.service.sessions()).row(arguments.session_id).record
    return await call.service.replays.of(record.session_id).wait(arguments.wait_secs)


@operation("DELETE /sessions/{session_id}/replay", action="execute", tool=False)
async def cancel_replay(call: Call, arguments: SessionArguments) -> Replay:
    """Stop the session's replay. Returns once the replay's kernel has exited."""
    record = (await call.service.sessions()).row(arguments.session_id).record
    return await call.service.replays.of(record.session_id).cancel()
