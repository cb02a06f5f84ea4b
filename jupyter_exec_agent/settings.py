"""The extension's settings. They are kept out of `app.py` so that every layer can import them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pydantic
from jupyter_core.paths import jupyter_data_dir
from traitlets import (
    Bool,
    Dict,
    Enum,
    Float,
    Int,
    List,
    TraitError,
    Unicode,
    Union,
    default,
    validate,
)
from traitlets.config import Configurable

from . import cgroups
from .hosts import HostPattern
from .models import Profile

KiB, MiB, GiB = 2**10, 2**20, 2**30

DEFAULT_PROFILES = {
    "quick": {"timeout_secs": 5, "memory_bytes": 256 * MiB},
    "default": {"timeout_secs": 30, "memory_bytes": 1 * GiB},
    "analysis": {"timeout_secs": 120, "memory_bytes": 4 * GiB},
    "extended": {"timeout_secs": 300, "memory_bytes": 8 * GiB},
}

# Where a shell command begins: after a separator or keyword, and any `sudo`, backslash or folder.
_COMMAND_START = r"(?:^|[;&|(`{]|\b(?:then|do|else)\b)[ \t]*(?:sudo[ \t]+)?\\?(?:/\S*/)?"
_ARGUMENTS = r"(?:[ \t]+[^\s;&|]+)*?"
DEFAULT_DENY_PATTERNS = {
    "recursive removal of /, ~, . or *": (
        rf"{_COMMAND_START}rm(?={_ARGUMENTS}[ \t]+(?:-[a-zA-Z]*[rR][a-zA-Z]*|--recursive)\b)"
        rf"{_ARGUMENTS}[ \t]+[\"']?(?:/|~|\.\.?|\*|\$HOME|\$\{{HOME\}})"
        r"[\"']?/?\*?[\"']?(?=$|[\s;&|)])"
    ),
    "fork bomb": r"(?<![\w:])([\w:]+)\s*\(\s*\)\s*\{\s*\1\s*\|\s*\1\s*&",
    "mkfs": rf"{_COMMAND_START}mkfs(?:\.\w+)?(?=$|\s)",
    "eval of a variable": rf"{_COMMAND_START}eval[ \t]+\"?\$\{{?\w",
}


def machine_memory() -> int:
    """The machine's memory, or its cgroup's limit if that is lower."""
    total = int(psutil.virtual_memory().total)
    return min(total, cgroups.memory_limit() or total)


class ExecAgentSettings(Configurable):
    """Every setting. `ExecAgentApp` inherits them, so they are set as `c.ExecAgentApp.<name>`."""

    enabled = Bool(True, config=True, help="Whether agents may run code and write files.")

    sandbox_dir = Unicode(
        "agent-workspace",
        config=True,
        help="The workspace folder, relative to `root_dir`. Set it to `.` to let agents work in "
        "the project itself.",
    )
    notebook_dir = Unicode(
        "agent-notebooks",
        config=True,
        help="The folder for recorded notebooks, relative to `root_dir`.",
    )
    state_dir = Unicode(
        "",
        config=True,
        help="The folder for the record: the database, logs and large outputs. By default each "
        "project gets one under Jupyter's data folder, and keeps it when the project is "
        "renamed or moved.",
    )

    default_provider = Unicode(
        "local", config=True, help="The provider to use when a new session does not name one."
    )
    providers = Dict(
        value_trait=Unicode(),
        config=True,
        help="Additional ways to start a kernel. Maps each provider's name to a kernelspec's name.",
    )
    gateway_bytes_per_second = Int(
        600_000,
        min=0,
        config=True,
        help="Maximum output bytes a second from a gateway kernel. Keep it below the gateway's "
        "rate limit, above which the gateway drops output. 0 turns throttling off.",
    )
    local_python_mode = Enum(
        ["persistent", "subprocess"],
        "persistent",
        config=True,
        help="With `persistent`, variables last from run to run. With `subprocess`, each run of a "
        "local Python session gets a clean interpreter.",
    )
    max_sessions = Int(
        32, min=1, config=True, help="Maximum number of sessions that have a kernel at once."
    )
    session_idle_secs = Float(
        7200,
        min=0,
        config=True,
        help="Stop a session's kernel after it has been idle for this many seconds. 0 turns "
        "culling off.",
    )
    warm_kernels = Int(
        2,
        min=0,
        config=True,
        help="Number of kernels to start ahead of need, so that new sessions open quickly. None "
        "start until an agent has called.",
    )
    fork_kernels = Bool(
        True,
        config=True,
        help="Start kernels of the server's own Python as forks of a process that has imported "
        "ipykernel, which is several times faster. Linux only.",
    )
    preload = List(
        Unicode(), config=True, help="Modules that warm kernels import before a session takes them."
    )

    default_run_timeout_secs = Float(
        600, min=0.001, config=True, help="Timeout in seconds for a run that does not set its own."
    )
    max_wall_secs = Float(
        86400,
        min=0.001,
        config=True,
        help="Maximum timeout in seconds for any run. It is also the default timeout for a job.",
    )
    default_wait_secs = Float(
        45,
        min=0,
        config=True,
        help="Seconds that a call waits for its run. After that the call returns, and the run "
        "continues as a job.",
    )
    interrupt_grace_secs = Float(
        3, min=0, config=True, help="Seconds that interrupted code has to stop before it is killed."
    )

    max_output_bytes = Int(
        16 * KiB,
        min=1,
        config=True,
        help="Maximum bytes of output text in a reply. A run can ask for a different limit, up to "
        "1 MiB.",
    )
    max_log_bytes = Int(
        256 * MiB,
        min=4 * KiB,
        config=True,
        help="Maximum size of a run's log, for each of stdout and stderr. Of longer output, the "
        "start and the end are kept.",
    )
    max_code_bytes = Int(1 * MiB, min=1, config=True, help="Maximum size of one run's code.")
    max_upload_bytes = Int(512 * MiB, min=1, config=True, help="Maximum size of one uploaded file.")
    artifact_max_file_bytes = Int(
        32 * MiB, min=0, config=True, help="Maximum size of one attachment that the server writes."
    )
    artifact_max_total_bytes_per_run = Int(
        128 * MiB,
        min=0,
        config=True,
        help="Maximum total size of the attachments that the server writes for one run.",
    )
    artifact_max_files_per_run = Int(
        200, min=0, config=True, help="Maximum number of attachments for one run."
    )
    preview_max_bytes = Int(
        5 * MiB,
        min=0,
        config=True,
        help="Maximum size of an embedded output. A larger one is linked instead.",
    )
    summary_max_bytes = Int(
        1 * MiB,
        min=0,
        config=True,
        help="Maximum size of a Markdown summary that is shown. A larger one is linked instead.",
    )

    auto_checkpoint_max_bytes = Int(
        2 * GiB,
        min=0,
        config=True,
        help="Maximum size of the variables that an automatic checkpoint saves. A session with "
        "more gets none. 0 turns automatic checkpoints off.",
    )
    history_max_bytes = Int(
        None,
        min=0,
        allow_none=True,
        config=True,
        help="Maximum disk space for all checkpoints and file history, which takes at most half. "
        "The oldest automatic checkpoints make room, and named ones never do. The default is "
        "10 GiB, or a tenth of the free disk if that is less.",
    )
    track_changes = Enum(
        ["auto", "scan", "off"],
        "auto",
        config=True,
        help="How to find the files that a run changed. `auto` uses inotify, and scans where that "
        "is missing or would miss changes, as on NFS. `scan` always scans. With `off`, only what "
        "the file tools change is listed and can be undone.",
    )
    file_history_max_file_bytes = Int(
        32 * MiB,
        min=0,
        config=True,
        help="Maximum size of a file whose content is kept, so that a run's change to it can be "
        "undone.",
    )

    isolation = Enum(
        ["auto", "required", "bubblewrap", "landlock", "none"],
        "auto",
        config=True,
        help="How to confine code. `auto` uses bubblewrap, or else Landlock; with neither, it "
        "runs code unconfined and says so. `required`, `bubblewrap` and `landlock` refuse to "
        "run code unconfined. `none` turns confinement off.",
    )
    allow_network = Bool(False, config=True, help="Whether confined code may use the network.")
    allow_access_requests = Bool(
        True,
        config=True,
        help="Whether agents may ask the person for hosts, packages and folders. Earlier grants "
        "hold either way.",
    )
    access_request_expiry_secs = Float(
        3600, min=0.001, config=True, help="Seconds after which an unanswered request expires."
    )
    allowed_hosts = List(
        Unicode(),
        config=True,
        help="Hosts that confined code may reach without asking: a name (ports 80 and 443), "
        "`*.name`, or `name:port`.",
    )
    allowed_packages = List(
        Unicode(),
        config=True,
        help="Packages whose installation needs no approval: a name, in which `*` is a wildcard.",
    )
    read_paths = List(Unicode(), config=True, help="Additional paths that confined code may read.")
    write_paths = List(
        Unicode(), config=True, help="Additional paths that confined code may write."
    )
    pass_env = List(
        Unicode(),
        config=True,
        help="Additional environment variables to pass from the server to code. `*` is a wildcard.",
    )
    allowed_commands = List(
        Unicode(),
        default_value=None,
        allow_none=True,
        config=True,
        help="If set, the only programs that code may start, besides its interpreter and bash. "
        "Needs Landlock. By default, all are allowed.",
    )
    deny_patterns = Dict(
        value_trait=Unicode(),
        default_value=DEFAULT_DENY_PATTERNS,
        config=True,
        help="Shell code that matches one of these is refused before it runs. Maps each rule's "
        "name to a regular expression.",
    )
    max_memory_bytes = Int(
        min=1,
        config=True,
        help="Maximum memory for all processes of one session. The default is half of the "
        "machine's memory, or half of the cgroup's limit if that is lower.",
    )
    max_processes = Int(512, min=1, config=True, help="Maximum number of processes in one session.")
    profiles = Dict(
        default_value=DEFAULT_PROFILES,
        config=True,
        help="Named limits that a run can choose. Each has `timeout_secs`, and `memory_bytes` for "
        "the memory that the run may add to its session. They are merged with the four "
        "built-in profiles.",
    )

    mcp_servers = Union(
        [Dict(), Unicode()],
        default_value={},
        config=True,
        help="MCP servers whose tools code may call: the usual `mcpServers` object, or the path "
        "of a file that holds it.",
    )
    tools_dir = Unicode(
        "", config=True, help="A folder of executable scripts that code may call as tools."
    )
    skills_dir = Unicode(
        "", config=True, help="A folder of skills. Each skill is a subfolder with a SKILL.md."
    )
    allowed_tools = List(
        Unicode(),
        default_value=None,
        allow_none=True,
        config=True,
        help="If set, the only tools that code may call. `*` is a wildcard. By default, all are "
        "allowed.",
    )
    tool_timeout_secs = Float(
        120, min=0.001, config=True, help="Timeout in seconds for one tool call."
    )

    agent_model = Unicode(
        "",
        config=True,
        help="The model that `agent_run` uses: `provider:model`, or only the model's name if "
        "`agent_base_url` is set.",
    )
    agent_base_url = Unicode(
        "", config=True, help="The URL of an OpenAI-compatible chat-completions server."
    )
    agent_reply_timeout_secs = Float(
        300,
        min=0.001,
        config=True,
        help="Seconds to wait for one reply from the model before retrying the request.",
    )

    @default("max_memory_bytes")
    def _default_max_memory_bytes(self) -> int:
        return machine_memory() // 2

    @validate("profiles")
    def _check_profiles(self, proposal: dict[str, Any]) -> dict[str, Any]:
        try:
            pydantic.TypeAdapter(dict[str, Profile]).validate_python(proposal["value"])
        except pydantic.ValidationError as error:
            raise TraitError(f"ExecAgentApp.profiles: {error}") from None
        return {**DEFAULT_PROFILES, **proposal["value"]}

    @validate("allowed_hosts")
    def _check_allowed_hosts(self, proposal: dict[str, Any]) -> list[str]:
        for text in proposal["value"]:
            try:
                HostPattern.parse(text)
            except ValueError as error:
                raise TraitError(f"ExecAgentApp.allowed_hosts: {text!r}: {error}.") from None
        return list(proposal["value"])

    def named_profiles(self) -> dict[str, Profile]:
        return {name: Profile(**limits) for name, limits in self.profiles.items()}


@dataclass(frozen=True)
class Paths:
    """The folders that the settings name, as absolute paths without symlinks."""

    root: Path
    workspace: Path
    notebooks: Path
    state: Path

    @classmethod
    def of(cls, settings: ExecAgentSettings, root_dir: str | Path) -> "Paths":
        """Resolve the settings against `root_dir`.

        The default `state` here depends only on the project's path. `record.location` also finds
        the state of a project that was moved.
        """
        root = Path(root_dir).resolve()

        def resolve(path: str | Path) -> Path:
            return (root / Path(path).expanduser()).resolve()

        root_hash = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        state = settings.state_dir or data_dir() / root_hash
        return cls(
            root, resolve(settings.sandbox_dir), resolve(settings.notebook_dir), resolve(state)
        )

    @property
    def installations(self) -> Path:
        """Holds a folder of packages for each grant of them."""
        return self.state / "packages"

    def named(self, setting: str) -> Path | None:
        """The absolute path that a setting's value names, or None if the value is empty."""
        return (self.root / Path(setting).expanduser()).resolve() if setting else None


def data_dir() -> Path:
    """This extension's folder in Jupyter's data folder."""
    return Path(jupyter_data_dir()).resolve() / "exec-agent"
