"""What a run must satisfy before it is recorded, and the timeout that it gets."""

import asyncio

from ..errors import InvalidArgument, TooLarge
from ..record.records import SessionRecord
from ..runs.host import Host
from ..runs.state import Request
from ..sandbox import denials
from ..settings import ExecAgentSettings


async def check(host: Host, session: SessionRecord, request: Request) -> None:
    settings, code = host.settings, request.code
    language = request.language or session.language
    if len(code.encode()) > settings.max_code_bytes:
        raise TooLarge(
            f"code: it is over max_code_bytes ({settings.max_code_bytes:,}).",
            "Put data in a file with write_file, and read it from the code.",
        )
    is_python = session.language in ("python", "shell")
    if language not in (("python", "shell") if is_python else (session.language,)):
        raise InvalidArgument(
            f"language: this session runs {session.language}, not {language}.",
            "Create a session for that language.",
        )
    if not is_python and (request.cwd or request.result_variable):
        raise InvalidArgument(
            "cwd and result_variable need a Python or shell session.", "Leave them out."
        )
    # A remote kernel has folders of its own, and reports a missing one itself.
    if request.cwd and not host.workspace.resolve(request.cwd).is_dir() and not session.remote:
        raise InvalidArgument(f"cwd: there is no folder {request.cwd!r}.", "Create it first.")
    if request.profile and request.profile not in settings.profiles:
        raise InvalidArgument(
            f"profile: there is no {request.profile!r}.",
            f"Choose from: {', '.join(settings.profiles)}.",
        )
    if language == "shell" or (is_python and ("!" in code or "%%" in code)):
        await asyncio.to_thread(
            denials.check_patterns, settings.deny_patterns, code, language == "shell"
        )


def timeout_wanted(settings: ExecAgentSettings, request: Request) -> float:
    """Only a timeout that the caller chose can be above `max_wall_secs`."""
    if request.timeout_secs:
        return request.timeout_secs
    if request.profile:
        return settings.named_profiles()[request.profile].timeout_secs
    if request.background:
        return settings.max_wall_secs
    return min(settings.default_run_timeout_secs, settings.max_wall_secs)
