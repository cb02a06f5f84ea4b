"""What a run must satisfy before it is recorded, and the timeout that it gets."""

import asyncio

from ..errors import InvalidArgument, TooLarge
from ..record.records import SessionRecord
from ..runs.request import RunRequest
from ..sandbox import denials
from ..settings import ExecAgentSettings
from ..workspace.workspace import Workspace


async def validate_request(
    request: RunRequest, session: SessionRecord, settings: ExecAgentSettings, workspace: Workspace
) -> None:
    """Raises the refusal for a request that this session cannot run."""
    code = request.code
    if len(code.encode()) > settings.max_code_bytes:
        raise TooLarge(
            f"code: it is over max_code_bytes ({settings.max_code_bytes:,}).",
            "Put data in a file with write_file, and read it from the code.",
        )
    language = request.language or session.language
    has_python_kernel = session.language in ("python", "shell")
    languages = ("python", "shell") if has_python_kernel else (session.language,)
    if language not in languages:
        raise InvalidArgument(
            f"language: this session runs {session.language}, not {language}.",
            "Create a session for that language.",
        )
    if not has_python_kernel and (request.cwd or request.result_variable):
        raise InvalidArgument(
            "cwd and result_variable need a Python or shell session.", "Leave them out."
        )
    # A remote kernel has folders of its own, and reports a missing one itself.
    folder = workspace.start_folder(session.project)
    if request.cwd and not folder.resolve(request.cwd).is_dir() and not session.remote:
        raise InvalidArgument(f"cwd: there is no folder {request.cwd!r}.", "Create it first.")
    if request.profile and request.profile not in settings.profiles:
        raise InvalidArgument(
            f"profile: there is no {request.profile!r}.",
            f"Choose from: {', '.join(settings.profiles)}.",
        )
    is_shell = language == "shell"
    may_escape_to_shell = has_python_kernel and ("!" in code or "%%" in code)
    if is_shell or may_escape_to_shell:
        await asyncio.to_thread(denials.check_patterns, settings.deny_patterns, code, is_shell)


def requested_timeout(request: RunRequest, settings: ExecAgentSettings) -> float:
    """Only a timeout that the caller chose can be above `max_wall_secs`."""
    if request.timeout_secs:
        return request.timeout_secs
    if request.profile:
        return settings.named_profiles()[request.profile].timeout_secs
    if request.background:
        return settings.max_wall_secs
    return min(settings.default_run_timeout_secs, settings.max_wall_secs)
