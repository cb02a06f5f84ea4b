"""Turns the options for a new session into its record."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import InvalidArgument
from ..kernels.factory import KernelFactory
from ..models.base import now
from ..record.records import SessionRecord
from ..settings import ExecAgentSettings
from ..workspace.workspace import Workspace

_MAX_LABEL_CHARS = 40


@dataclass(frozen=True, kw_only=True)
class SessionOptions:
    """What a caller may choose about a new session."""

    language: str | None = None
    name: str | None = None
    kernel_name: str | None = None
    provider: str | None = None
    cwd: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    clean: bool = False
    project: bool = False
    uses_environment: bool | None = None
    """By default, a project session does unless it names a kernelspec."""
    fork_of: str | None = None
    forked_after_run_id: str | None = None
    token_id: str | None = None
    lost_env_names: Sequence[str] = ()
    """Those of a fork's parent, whose values may be in its variables even if `env` lacks them."""


async def new_session_record(
    options: SessionOptions,
    kernel_factory: KernelFactory,
    workspace: Workspace,
    settings: ExecAgentSettings,
) -> SessionRecord:
    """Choose the kernelspec and check the options against it. Nothing is stored or started."""
    provider, kernel_name, spec = await kernel_factory.specs.choose(
        options.provider, options.language, options.kernel_name
    )
    kernel_language = spec["language"].lower()
    folder = workspace.start_folder(options.project)
    cwd = folder.resolve(options.cwd or ".")
    if options.project and not cwd.is_dir():
        raise InvalidArgument(
            f"cwd: the project has no folder {options.cwd!r}.", "Name one of its own."
        )
    if cwd.exists() and not cwd.is_dir():
        raise InvalidArgument(f"cwd: {options.cwd!r} is a file.", "Name a folder in the workspace.")
    isolation, is_local = await kernel_factory.isolation(kernel_name, cwd)
    if options.project and not is_local:
        raise InvalidArgument(
            "project: a remote kernel may not see this server's files.", "Choose a local provider."
        )
    if not is_local and kernel_language != "python" and (options.env or options.cwd):
        raise InvalidArgument(
            "cwd and env need a Python or shell session on a remote kernel.", "Leave them out."
        )

    session_id = f"session-{secrets.token_hex(5)}"
    language = "shell" if options.language == "shell" else kernel_language
    is_local_python = language == "python" and is_local
    uses_environment = options.uses_environment
    if uses_environment is None:
        uses_environment = not options.kernel_name and provider not in settings.providers
    return SessionRecord(
        session_id=session_id,
        name=options.name,
        language=language,
        provider=provider,
        kernel_name=kernel_name,
        remote=not is_local,
        isolation=isolation,
        cwd=folder.relative(cwd),
        project=options.project,
        uses_environment=options.project and kernel_language == "python" and uses_environment,
        env_names=sorted({*options.env, *options.lost_env_names}),
        fork_of=options.fork_of,
        forked_after_run_id=options.forked_after_run_id,
        token_id=options.token_id,
        clean=options.clean or (is_local_python and settings.local_python_mode == "subprocess"),
        notebook_name=_notebook_name(session_id, options.name),
        kernelspec={
            "name": kernel_name,
            "display_name": spec["display_name"],
            "language": spec["language"],
        },
    )


def _notebook_name(session_id: str, name: str | None) -> str:
    label = re.sub(r"[^\w-]+", "-", name or "").strip("-")[:_MAX_LABEL_CHARS]
    parts = [f"{now():%Y%m%d}", label, session_id.removeprefix("session-")]
    return "-".join(filter(None, parts)) + ".ipynb"
