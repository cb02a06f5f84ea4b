"""Teaches a model to use this server, with the numbers of its live settings."""

import asyncio
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from ..operations import Call, Document
from ..operations.arguments import Arguments
from ..operations.table import operation
from ..service import Service
from ..settings import KiB, MiB
from .text import provider_lines
from .tools import Toolset

_MAX_PATHS = 8
_SWITCHED_OFF = "Running code is turned off on this server, until its owner turns it on. "
_LASTING_VARIABLES = {
    "session": "A session is a kernel whose variables persist from run to run.",
    "after_error": (
        "fix that step alone, since earlier variables are still there. "
        "`execution_variables` lists them."
    ),
    "state": "Shell runs keep their folder, exported variables and functions.",
    "after_interrupt": " and keeps the variables",
}
_CLEAN_RUNS = {
    "session": "No variable lasts from one Python run to the next.",
    "after_error": "fix it, and send the whole step again.",
    "state": "On this server each Python run gets a clean interpreter: keep results in files.",
    "after_interrupt": "",
}
_SHORT = """\
${switched_off}\
Runs code on the user's Jupyter server, where they watch it and a notebook records it. \
Code is ${isolation}. ${where}
${steps}
Give each run one purpose and a description. Replies hold at most ${output} of text; plots and \
large outputs come back as paths. A call waits ${wait} s and then goes on as a job: wait for it \
with execution_job_result and wait_secs. Act on notices, and never repeat failing code unchanged.
For the user, code can write files to $$EXEC_OUTPUT_DIR, Markdown about one step to the file \
$$EXEC_TASK_SUMMARY, and a finding to the file $$EXEC_SESSION_SUMMARY. These variables change \
with each run, and the files are collected when it ends (${files} at most). Make one summary \
plot, not one for each iteration."""
_HERE = (
    "It starts in the workspace, `{workspace}`, and writes there. The person's data is in the "
    "project, `{project}`{rights}"
)
_READ_ONLY = ", which is read-only."
_WRITABLE = ". Code can change and delete their files there, so change only what you are asked to."
_UNCONFINED = (
    ". Code can change and delete their files, there and elsewhere, so change only what you are "
    "asked to."
)
_FILE_TOOLS = (
    "List and read it from code, by absolute path: the file tools see the workspace alone."
)
_ELSEWHERE = (
    "By default it runs on a remote provider, in a folder of its own there. The file tools see "
    "this server's workspace alone."
)
_STEPS = (
    "Call execution_env_info first. Then execution_session_create, execution_run in small steps "
    "(execution_run_background for long work), and execution_session_close. Page cut output with "
    "execution_read_log, and look into files with search_text and read_file."
)
_TOOLS = (
    "\nCode can call further tools, which keeps their data out of your context. In a shell: "
    "`tools search WORDS`, `tools read NAME`, `tools call NAME JSON`. In Python: "
    "agent_tools.call(name, **arguments)."
)
_PROVIDERS = (
    "\nOn a remote provider, code may see none of this server's files, is not confined by "
    "this server and has no tools. execution_env_info says which are remote. execution_send_file "
    "copies a file there."
)
_MINIMAL_STEPS = (
    "Call execute_python or execute_code at once. Name a session to keep variables. These tools "
    "cannot page cut output, so write long output to a file and print the part that you need."
)


def _size(count: int) -> str:
    for unit, name in ((MiB, "MiB"), (KiB, "KiB")):
        if count >= unit and count % unit == 0:
            return f"{count // unit} {name}"
    return f"{count:,} bytes"


def _where(service: Service) -> str:
    """What code may do with files, by the policy that a new kernel gets."""
    if service.kernel_factory.specs.default_elsewhere():
        return _ELSEWHERE
    workspace, project = service.paths.workspace, service.paths.root
    reach = service.confinement.reach()
    if reach is None:
        rights = _UNCONFINED
    elif reach.writes_project:
        rights = _WRITABLE
    else:
        rights = "." if any(path.is_relative_to(project) for path in reach.write) else _READ_ONLY
    sentences = [_HERE.format(workspace=workspace, project=project, rights=rights)]
    if not project.is_relative_to(workspace):
        sentences.append(_FILE_TOOLS)
    if reach and reach.write:
        sentences.append(f"Code can also write in {_listed(reach.write)}.")
    if reach and reach.read:
        sentences.append(f"Code can also read {_listed(reach.read)}.")
    return " ".join(sentences)


def _listed(paths: Sequence[Path]) -> str:
    named = ", ".join(f"`{path}`" for path in paths[:_MAX_PATHS])
    return named if len(paths) <= _MAX_PATHS else f"{named} and {len(paths) - _MAX_PATHS} more"


def _facts(service: Service) -> dict[str, object]:
    settings = service.settings
    return {
        "isolation": service.isolation.description,
        "where": _where(service),
        "output": _size(settings.max_output_bytes),
        "timeout": f"{min(settings.default_run_timeout_secs, settings.max_wall_secs):g}",
        "wait": f"{settings.default_wait_secs:g}",
        "wall": f"{settings.max_wall_secs:g}",
        "grace": f"{settings.interrupt_grace_secs:g}",
        "files": settings.artifact_max_files_per_run,
        "file_bytes": _size(settings.artifact_max_file_bytes),
        "total_bytes": _size(settings.artifact_max_total_bytes_per_run),
        "summary_bytes": _size(settings.summary_max_bytes),
        "preview_bytes": _size(settings.preview_max_bytes),
        "sessions": settings.max_sessions,
        "switched_off": "" if settings.enabled else _SWITCHED_OFF,
        **(_CLEAN_RUNS if settings.local_python_mode == "subprocess" else _LASTING_VARIABLES),
    }


def instructions(service: Service, toolset: Toolset) -> str:
    """The briefing in short. It may block on the first probe of the sandbox."""
    steps = _MINIMAL_STEPS if toolset == "minimal" else _STEPS
    text = _SHORT + _TOOLS * _has_tools(service) + _PROVIDERS * service.has_providers
    return Template(text).substitute(_facts(service), steps=steps)


def _has_tools(service: Service) -> bool:
    settings = service.settings
    configured = settings.mcp_servers or settings.tools_dir or settings.skills_dir
    return bool(configured) and not service.kernel_factory.specs.on_gateway


@operation("GET /briefing", tool=False)
async def get_briefing(call: Call, arguments: Arguments) -> Document:
    """How to use this server, in Markdown, for a model's prompt."""
    service = call.service
    pages = ["briefing.md", *["briefing-tools.md"] * _has_tools(service)]
    pages += ["briefing-providers.md"] * service.has_providers
    providers = provider_lines(
        (await service.capabilities()).providers, service.settings.default_provider
    )
    template = Template("".join((files(__package__) / page).read_text("utf-8") for page in pages))
    text = template.substitute(
        await asyncio.to_thread(_facts, service), providers="- " + "\n- ".join(providers)
    )
    return Document("text/markdown", "briefing.md", iter([text.encode()]))
